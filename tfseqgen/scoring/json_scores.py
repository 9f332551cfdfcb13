"""Scores of outputs in JSON, which are blind to spacing and to the order of keys."""

import collections
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tfseqgen.data.json_texts import NOT_JSON, parse_json_text

_MOST_FIELDS = 50  # In a table of errors.
_WHOLE = "(the whole value)"

Fields = collections.Counter[tuple[str, Any]]


def is_json_exact(output: str, reference: str) -> bool:
    """Return whether two texts spell the same JSON value.

    >>> is_json_exact('{"a":1,"b":2.0}', '{"b": 2, "a": 1}'), is_json_exact("[1]", "[true]")
    (True, False)
    """
    ours, theirs = map(parse_json_text, (output, reference))
    return ours is not NOT_JSON and theirs is not NOT_JSON and _frozen(ours) == _frozen(theirs)


def fields_of(text: str) -> Fields:
    """Count each innermost value with its path. A text that does not parse has none.

    >>> list(fields_of('{"to": {"city": "Oslo"}, "tags": ["a"]}'))
    [('to.city', 'Oslo'), ('tags[]', 'a')]
    """
    value = parse_json_text(text)
    return collections.Counter(() if value is NOT_JSON else _fields(value, ""))


def field_counts(output: str, references: Sequence[str]) -> tuple[int, int]:
    """Return twice the right fields, and the fields of both sides, for the nearest reference."""
    ours, theirs = fields_of(output), _nearest(output, references)
    return 2 * (ours & theirs).total(), ours.total() + theirs.total()


def f1_of(counts: Sequence[float] | np.ndarray) -> float:
    """Return the F1 of `field_counts`, or of their sums."""
    return counts[0] / counts[1] if counts[1] else 0.0


def errors_by_field(outputs: Sequence[str], references: Sequence[Sequence[str]]) -> list[dict]:
    """Return a row for each field that has errors, those with the most first."""
    counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for output, line in zip(outputs, references, strict=True):
        ours, theirs = fields_of(output), _nearest(output, line)
        right, lacking, extra = map(_by_path, (ours & theirs, theirs - ours, ours - theirs))
        kinds = {"right": right, "wrong": lacking & extra}
        for kind, paths in (kinds | {"missing": lacking - extra, "extra": extra - lacking}).items():
            for path, count in paths.items():
                counts[path][kind] += count
    errors = {path: kinds.total() - kinds["right"] for path, kinds in counts.items()}
    worst = sorted(filter(errors.get, errors), key=lambda path: (-errors[path], path))
    return [
        {"field": path, **{x: counts[path][x] for x in ("right", "wrong", "missing", "extra")}}
        for path in worst[:_MOST_FIELDS]
    ]


def _nearest(output: str, references: Sequence[str]) -> Fields:
    ours = fields_of(output)
    return max(
        map(fields_of, references),
        key=lambda theirs: f1_of([(ours & theirs).total(), ours.total() + theirs.total()]),
    )


def _by_path(fields: Fields) -> collections.Counter[str]:
    return collections.Counter(path for path, _ in fields.elements())


def _fields(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            key = key if key and not set(key) & set(".[]'") else repr(key)
            yield from _fields(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value:
        for item in value:
            yield from _fields(item, f"{path}[]")
    else:
        yield path or _WHOLE, _frozen(value)


def _frozen(value: Any) -> Any:
    """Return a value that can be hashed, and in which true is not 1."""
    if isinstance(value, dict):
        return frozenset((_frozen(key), _frozen(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_frozen, value))
    if isinstance(value, bool):
        return b"true" if value else b"false"
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value
