"""TRL's rows of feedback, in the fields of our own."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tfseqgen.errors import InputError

_LABELS = {"true": 1, "1": 1, "false": 0, "0": 0}


def from_trl(fields: dict[str, Any], place: str) -> dict[str, Any]:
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
