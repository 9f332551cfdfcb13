"""The two kinds of rating, and the checks that every source of them passes."""

import contextlib
import dataclasses
import math
import numbers
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from tfseqgen.errors import InputError
from tfseqgen.storage import check_version, is_path

FORMAT_VERSION = 1
_HELD_OUT_SHARE = 0.15
_MOST_HELD_OUT = 2000
_FEWEST_GROUPS = 20
_LABELS = {"true": 1, "1": 1, "false": 0, "0": 0}


@dataclasses.dataclass(frozen=True)
class Scored:
    """A reply and its score, on any scale where higher is better."""

    prompt: str
    completion: str
    score: float


@dataclasses.dataclass(frozen=True)
class Choice:
    """Two replies to one prompt, of which the first was preferred."""

    prompt: str
    chosen: str
    rejected: str


Rating = Scored | Choice
AnyRating = TypeVar("AnyRating", bound=Rating)
FIELDS = {kind: [field.name for field in dataclasses.fields(kind)] for kind in (Scored, Choice)}
HEADERS = [*FIELDS.values(), ["prompt", "completion", "label"], ["chosen", "rejected"]]
SHAPES = " or ".join(f"({', '.join(names)})" for names in FIELDS.values())


def as_rating(record: Any, place: str) -> Rating:
    """Make a rating from a mapping with the fields of either kind, in any letter case.

    Other fields are ignored. `place` names the record in an error.
    """
    if isinstance(record, Rating):
        record = vars(record)
    if not isinstance(record, Mapping):
        raise InputError(f"{place}: a rating has the fields {SHAPES}; this is {record!r:.40}")
    fields = {str(name).strip().lower(): value for name, value in record.items()}
    if isinstance(version := fields.get("format_version"), int):
        check_version(f"{place}: this rating", version, FORMAT_VERSION)
    fields = _from_trl(fields, place)
    kind = max(FIELDS, key=lambda kind: sum(bool(fields.get(name)) for name in FIELDS[kind]))
    values: list[Any] = []
    for name in FIELDS[kind]:
        if fields.get(name) is None:
            raise InputError(f"{place}: lacks the field {name}; a rating has {SHAPES}")
        if name != "score" and not isinstance(fields[name], str):
            raise InputError(f"{place}: the {name} must be text, not {fields[name]!r:.40}")
        if name != "score" and re.search("[\ud800-\udfff]", fields[name]):
            raise InputError(f"{place}: the {name} holds half of a Unicode surrogate pair")
        values.append(as_score(fields[name], place) if name == "score" else fields[name])
    return kind(*values)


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
    return [as_rating(record, f"rating {number}") for number, record in enumerate(records, 1)]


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
    groups = [rating.prompt for rating in ratings]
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


def _from_trl(fields: dict[str, Any], place: str) -> dict[str, Any]:
    """Convert a row of TRL's feedback to the fields of `Scored` or `Choice`.

    A `label` becomes a score, an implicit prompt is split off, and messages become texts.
    """
    fields = dict(fields)
    has_label = fields.get("label") not in (None, "")
    if has_label and fields.get("score") is None and not fields.get("chosen"):
        fields["score"] = _score_of_label(fields["label"], place)
    if "chosen" in fields and "rejected" in fields:
        fields |= _with_prompt(fields)
    for name in ("prompt", "completion", "chosen", "rejected"):
        if _is_messages(fields.get(name)):
            fields[name] = "\n".join(message["content"] for message in fields[name])
    return fields


def _score_of_label(label: Any, place: str) -> int:
    if (spelling := str(label).strip().lower()) not in _LABELS:
        raise InputError(f"{place}: the label must be true or false, not {label!r:.40}")
    return _LABELS[spelling]


def _with_prompt(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Split off the prompt where both replies hold it: it is what they begin with in common."""
    chosen, rejected = fields["chosen"], fields["rejected"]
    if _is_messages(chosen) and _is_messages(rejected):
        length = _count_shared(chosen[:-1], rejected[:-1])
    elif "prompt" not in fields and isinstance(chosen, str) and isinstance(rejected, str):
        shared = chosen[: _count_shared(chosen, rejected)]
        length = max((space.start() for space in re.finditer(r"\s+", shared)), default=0)
    else:
        return {}
    prompt = chosen[:length] or fields.get("prompt", "")
    return {"prompt": prompt, "chosen": chosen[length:], "rejected": rejected[length:]}


def _count_shared(first: Sequence[Any], second: Sequence[Any]) -> int:
    for index, (ours, theirs) in enumerate(zip(first, second, strict=False)):
        if ours != theirs:
            return index
    return min(len(first), len(second))


def _is_messages(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(x, Mapping) and isinstance(x.get("content"), str) for x in value)
    )
