"""The two kinds of rating, and the checks that every source of them passes."""

import contextlib
import dataclasses
import math
import numbers
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from tfseqgen.data.messages import is_messages, read_messages
from tfseqgen.data.options import MESSAGE_COLUMNS
from tfseqgen.data.prompts import (
    Prompt,
    as_given,
    as_prompt,
    as_reply,
    under_system,
    with_history,
    with_input,
)
from tfseqgen.errors import InputError
from tfseqgen.storage import check_version, is_path

FORMAT_VERSION = 1
_HELD_OUT_SHARE = 0.15
_MOST_HELD_OUT = 2000
_FEWEST_GROUPS = 20
# What data sets call the prompt, in the order in which they are tried.
PROMPT_FIELDS = (
    *("prompt", "question", "instruction", "query", "input", "source"),
    *("messages", "conversations"),
)
_CONTEXT = ("system", "tools")
# Fields that say where a rating came from, and so cannot be its prompt.
_ABOUT_A_RATING = re.compile(
    r"(.*[\W_])?(id|model|rater|annotator|time|date|split|lang|language|category|study|edit|of)"
    r"|(.*[\W_])?(chosen|rejected)([\W_].*)?|system|tools"
)
_LABELS = {"true": 1, "1": 1, "false": 0, "0": 0}


@dataclasses.dataclass(frozen=True)
class Scored:
    """A reply and its score, on any scale where higher is better.

    The prompt is a text or a list of messages.
    """

    prompt: Prompt
    completion: str
    score: float


@dataclasses.dataclass(frozen=True)
class Choice:
    """Two replies to one prompt, of which the first was preferred.

    The prompt is a text or a list of messages.
    """

    prompt: Prompt
    chosen: str
    rejected: str


Rating = Scored | Choice
AnyRating = TypeVar("AnyRating", bound=Rating)
FIELDS = {kind: [field.name for field in dataclasses.fields(kind)] for kind in (Scored, Choice)}
HEADERS = [
    *([name, "completion", rated] for name in PROMPT_FIELDS for rated in ("score", "label")),
    ["chosen", "rejected"],
    ["preferred_output", "non_preferred_output"],
    *([name, rated] for name in MESSAGE_COLUMNS for rated in ("score", "label")),
]
SHAPES = " or ".join(f"({', '.join(names)})" for names in FIELDS.values())


def as_rating(record: Any, place: str) -> Rating:
    """Make a rating from a mapping with the fields of either kind, in any letter case.

    A `system` prompt and `tools` join the prompt. `place` names the record in an error.
    """
    fields = _fields_of(record, place)
    if isinstance(version := fields.get("format_version"), int):
        check_version(f"{place}: this rating", version, FORMAT_VERSION)
    fields = _from_trl(fields, place)
    kind = max(FIELDS, key=lambda kind: sum(bool(fields.get(name)) for name in FIELDS[kind]))
    values: list[Any] = []
    for name in FIELDS[kind]:
        value = fields.get(name)
        if value is None:
            raise InputError(f"{place}: lacks the field {name}; a rating has {SHAPES}")
        if name == "score":
            values.append(as_score(value, place))
            continue
        text = _checked_text(value, name, place)
        if name == "prompt":
            values.append(as_given(under_system(text, place, *map(fields.get, _CONTEXT))))
        else:
            values.append(as_reply(text, place))
    return kind(*values)


def edits_in(record: Any, place: str) -> list[Choice]:
    """Return the preference that a record's `edit` states, if it has one.

    The rewritten reply is preferred to `edit_of`, which by default is the scored or chosen reply.
    """
    fields = _fields_of(record, place)
    if not (isinstance(edit := fields.get("edit"), str) and edit.strip()):
        return []
    rating = as_rating(record, place)
    rated = rating.completion if isinstance(rating, Scored) else rating.chosen
    replaced = fields["edit_of"] if isinstance(fields.get("edit_of"), str) else rated
    if edit == replaced:
        return []
    return [Choice(rating.prompt, _checked_text(edit, "edit", place), replaced)]


def as_record(rating: Rating) -> dict[str, Any]:
    """Return a rating as a line of a ratings file has it."""
    record = {name: as_given(value) for name, value in vars(rating).items()}
    tools = getattr(record["prompt"], "tools", None)
    return {**record, "tools": tools} if tools else record


def prompts_of(ratings: Iterable[Rating]) -> list[str]:
    return [as_prompt(rating.prompt) for rating in ratings]


def as_score(value: Any, place: str) -> float:
    """Return a finite score, from a number or its spelling with a decimal point or comma."""
    score = math.nan
    if isinstance(value, str) and re.fullmatch(r"\s*[-+−]?[1-9]\d{0,2},\d{3}\s*", value):
        raise InputError(f"{place}: the comma in {value!r} may part decimals or thousands")
    if isinstance(value, str | numbers.Real) and not isinstance(value, bool):
        with contextlib.suppress(ValueError):
            score = float(str(value).replace(",", ".").replace("−", "-"))
    if not math.isfinite(score):
        raise InputError(f"{place}: the score {value!r:.40} is not a number")
    return score


def as_ratings(records: Iterable[Any]) -> list[Rating]:
    if is_path(records) or not isinstance(records, Iterable):
        raise InputError("expected a list of ratings, such as ratings.read_ratings(path) gives")
    ratings: list[Rating] = []
    for number, record in enumerate(records, 1):
        place = f"rating {number}"
        ratings += [as_rating(record, place), *edits_in(record, place)]
    return ratings


def holds_ratings(items: Any) -> bool:
    return (
        isinstance(items, list | tuple) and bool(items) and isinstance(items[0], Rating | Mapping)
    )


def check_informative(ratings: list[Rating], name: str = "the ratings") -> None:
    """Refuse ratings that put no reply above another."""
    scores = {rating.score for rating in ratings if isinstance(rating, Scored)}
    if len(scores) > 1 or any(isinstance(x, Choice) and x.chosen != x.rejected for x in ratings):
        return
    if not ratings:
        raise InputError(f"{name}: there is not one rating")
    reason = f"every score is {scores.pop():g}" if scores else "every pair has one reply twice"
    raise InputError(f"{name}: {reason}, so nothing tells a better reply from a worse one")


def rating_groups(ratings: Sequence[Rating]) -> list[str]:
    """Return a key for each rating: its prompt or, if there are few prompts, its replies."""
    groups = prompts_of(ratings)
    if len(set(groups)) < _FEWEST_GROUPS:
        groups = [x.completion if isinstance(x, Scored) else x.chosen + x.rejected for x in ratings]
    if len(set(groups)) < _FEWEST_GROUPS:
        groups = [str(row) for row in range(len(ratings))]
    return groups


def hold_out_ratings(ratings: list[AnyRating]) -> tuple[list[AnyRating], list[AnyRating]]:
    """Split ratings into those to train on and 15% to validate on, by their `rating_groups`."""
    groups = rating_groups(ratings)
    names = sorted(set(groups), key=lambda name: (zlib.crc32(name.encode()), name))
    share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(ratings))
    count = round(share * len(names)) if len(names) >= _FEWEST_GROUPS else 0
    held_out_groups = set(names[:count])
    training, held_out = [], []
    for rating, group in zip(ratings, groups, strict=True):
        if group in held_out_groups:
            held_out.append(rating)
        else:
            training.append(rating)
    return training, held_out


def _fields_of(record: Any, place: str) -> dict[str, Any]:
    if isinstance(record, Rating):
        record = vars(record)
    if not isinstance(record, Mapping):
        raise InputError(f"{place}: a rating has the fields {SHAPES}; this is {record!r:.40}")
    fields = {str(name).strip().lower(): value for name, value in record.items()}
    fields = _from_openai(fields)
    fields.setdefault("system", fields.pop("system_prompt", None))
    name = next((x for x in PROMPT_FIELDS if fields.get(x) is not None), None)
    if name is None:
        return {name: value for name, value in fields.items() if name != "prompt"}
    prompt, detail = fields[name], fields.get("input") or fields.get("context")
    if name == "instruction" and isinstance(prompt, str) and isinstance(detail, str):
        prompt = with_input(prompt, detail)
    if name == "instruction" and isinstance(prompt, str):
        prompt = with_history(prompt, fields.get("history"), place)
    if is_messages(prompt) and not fields.keys() & {"completion", "chosen"}:
        messages = read_messages(prompt, place)  # A whole conversation, rated by its last reply.
        return {**fields, "prompt": messages.part(0, -1) or "", "completion": messages[-1:]}
    return {**fields, "prompt": prompt}


def _from_openai(fields: dict[str, Any]) -> dict[str, Any]:
    """Rename the fields of OpenAI's preference pairs."""
    request = fields.get("input")
    if not (isinstance(request, Mapping) and "preferred_output" in fields):
        return fields
    replies = {"chosen": fields["preferred_output"], "rejected": fields.get("non_preferred_output")}
    return {"prompt": request.get("messages"), "tools": request.get("tools"), **replies}


def _checked_text(value: Any, name: str, place: str) -> str:
    if is_messages(value):
        return as_prompt(value, place)
    if not isinstance(value, str):
        raise InputError(f"{place}: the {name} must be text or messages, not {value!r:.40}")
    if re.search("[\ud800-\udfff]", value):
        raise InputError(f"{place}: the {name} holds half of a Unicode surrogate pair")
    return value


def _from_trl(fields: dict[str, Any], place: str) -> dict[str, Any]:
    """Convert a row of TRL's feedback to the fields of `Scored` or `Choice`.

    A `label` becomes a score, and an implicit prompt is split off.
    """
    fields = dict(fields)
    has_label = fields.get("label") not in (None, "")
    if has_label and fields.get("score") is None and not fields.get("chosen"):
        fields["score"] = _score_of_label(fields["label"], place)
    for name in ("chosen", "rejected"):
        if isinstance(fields.get(name), Mapping):  # One message, as ShareGPT's pairs have it.
            fields[name] = [fields[name]]
    if "chosen" in fields and "rejected" in fields:
        fields |= _with_prompt(fields, place)
    return fields


def _score_of_label(label: Any, place: str) -> int:
    if (spelling := str(label).strip().lower()) not in _LABELS:
        raise InputError(f"{place}: the label must be true or false, not {label!r:.40}")
    return _LABELS[spelling]


def _with_prompt(fields: Mapping[str, Any], place: str) -> dict[str, Any]:
    """Split off the prompt where both replies hold it: it is what they begin with in common."""
    chosen, rejected = fields["chosen"], fields["rejected"]
    if is_messages(chosen) and is_messages(rejected):
        chosen, rejected = read_messages(chosen, place), read_messages(rejected, place)
        length = _count_shared(chosen[:-1], rejected[:-1])
    elif "prompt" not in fields and isinstance(chosen, str) and isinstance(rejected, str):
        shared = chosen[: _count_shared(chosen, rejected)]
        length = max((space.start() for space in re.finditer(r"\s+", shared)), default=0)
        if len(shared[:length].split()) < 3:  # Two replies may begin alike by chance.
            _refuse_unread_prompt(fields, place)
    else:
        return {}
    prompt = chosen[:length] or fields.get("prompt", "")
    return {"prompt": prompt, "chosen": chosen[length:], "rejected": rejected[length:]}


def _refuse_unread_prompt(fields: Mapping[str, Any], place: str) -> None:
    """Refuse a pair with no prompt, if another of its fields may hold one."""
    for name, value in fields.items():
        has_words = isinstance(value, str) and re.search(r"[^\W\d]", value)
        if (has_words or is_messages(value)) and not _ABOUT_A_RATING.fullmatch(name):
            raise InputError(
                f"{place}: has no prompt; if {name!r:.40} holds it, rename that to prompt, and if "
                "there is none, add a blank prompt"
            )


def _count_shared(first: Sequence[Any], second: Sequence[Any]) -> int:
    for index, (ours, theirs) in enumerate(zip(first, second, strict=False)):
        if ours != theirs:
            return index
    return min(len(first), len(second))
