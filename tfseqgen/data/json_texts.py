"""Texts that are JSON: telling them from others, and writing them in one form."""

import collections
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tfseqgen.data.cells import cell_text, plain
from tfseqgen.data.json_values import MAX_NESTING, SpelledFloat, check_nesting
from tfseqgen.errors import InputError

NOT_JSON: Any = object()
_PROBED = 200
_JSON_SHARE = 0.9
_MOST_FIELDS = 256  # With more different keys than this, the keys are data.
_MOST_PHRASES = 1000
_KEY_OR_VALUE = re.compile(r'"(?:[^"\\]|\\.)*":|"((?:[^"\\]|\\.)*)"|([-+.\w]+)')


def parse_json_text(text: str) -> Any:
    """Return the value that a text spells, or `NOT_JSON`. NaN and a repeated key are not JSON."""
    try:
        value = _DECODER.decode(text)
        if text.count("[") + text.count("{") > MAX_NESTING:
            check_nesting(value, "JSON")
    except (ValueError, RecursionError):
        return NOT_JSON
    return value


def are_json(texts: Sequence[str]) -> bool:
    """Return whether nearly all of these texts, blanks apart, are JSON objects or arrays."""
    probes = [text for text in texts[:: len(texts) // _PROBED + 1] if text.strip()]
    count = sum(isinstance(parse_json_text(text), dict | list) for text in probes)
    return count >= _JSON_SHARE * len(probes) > 0


def json_text(value: Any, key_order: Sequence[str] = (), place: str = "a value") -> str:
    """Write a value on one line, with a space after each comma and colon, and no needless escape.

    >>> json_text({"b": [1, None], "c": 2, "a": "é"}, key_order=["a", "b"])
    '{"a": "é", "b": [1, null], "c": 2}'
    """
    check_nesting(value, place)
    try:
        text = _written(value, key_order)
        text.encode()
    except (TypeError, ValueError) as error:
        raise InputError(f"{place}: cannot be written as JSON: {error}") from error
    return text


def json_cell_text(cell: Any, place: str) -> str:
    """Return a cell of a column of JSON values. One that is a text has been written out already."""
    is_text = plain(cell) is None or isinstance(plain(cell), str | bytes)
    return cell_text(cell, place) if is_text else json_text(cell, place=place)


def in_one_form(text: str, key_order: Sequence[str]) -> str:
    """Return a text as `json_text` would write it, or as it is if it is no object or array."""
    value = parse_json_text(text)
    try:
        return json_text(value, key_order) if isinstance(value, dict | list) else text
    except InputError:  # An escape for half of a character.
        return text


def with_json_values(texts: Any) -> Any:
    """Return a list of targets with each dictionary or list as its JSON. Messages stay."""
    if not isinstance(texts, list | tuple) or any(map(is_message_cell, texts)):
        return texts
    return [json_text(x) if isinstance(x, Mapping | list | tuple) else x for x in texts]


def is_message_cell(cell: Any) -> bool:
    """Return whether a value is a chat's message, or a list of them, and not data."""
    first = cell[0] if isinstance(cell, list | tuple) and cell else cell
    if not isinstance(first, Mapping):
        return False
    fields = {str(key).lower(): value for key, value in first.items()}
    if "role" in fields and fields.keys() & {"content", "tool_calls", "function_call"}:
        return True
    speakers = ("human", "gpt", "user", "assistant", "system")
    return "value" in fields and str(fields.get("from")).lower() in speakers


def usual_key_order(texts: Iterable[str], known: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the order of keys that the texts keep to most, with the `known` keys in theirs.

    >>> usual_key_order(['{"b": 1, "c": 2}', '{"a": 1, "b": 2}', '{"a": 1, "c": 2}'])
    ('a', 'b', 'c')
    """
    orders = collections.Counter(
        tuple(node) for text in texts for node in _objects(parse_json_text(text))
    )
    keys = sorted({key for order in orders for key in order}.union(known))
    if len(keys) > _MOST_FIELDS:
        return tuple(known)
    places = {key: place for place, key in enumerate(keys)}
    precedes = np.zeros((len(keys), len(keys)))
    for order, count in orders.items():
        rows = [places[key] for key in order]
        precedes[np.ix_(rows, rows)] += np.triu(np.full((len(rows), len(rows)), count), 1)
    chosen: list[str] = []
    while keys:
        after, before = precedes.sum(axis=0), precedes.sum(axis=1)
        next_known = next((key for key in known if key in keys), None)
        is_barred = [key in known and key != next_known for key in keys]
        first = int(np.argmin(after / np.maximum(after + before, 1) + 2 * np.array(is_barred)))
        chosen.append(keys.pop(first))
        precedes = np.delete(np.delete(precedes, first, 0), first, 1)
    return tuple(chosen)


def phrases_between_values(texts: Iterable[str]) -> list[str]:
    """Return the runs of keys and punctuation in texts of one form, or none if they are too many.

    As one token each, they make a target about a third as long.

    >>> phrases_between_values(['{"city": "Oslo", "days": 3}'])
    ['", "days": ', '{"city": "']
    """
    phrases: set[str] = set()
    for text in texts:
        if not isinstance(parse_json_text(text), dict | list):
            continue
        values = [x.span(x.lastindex) for x in _KEY_OR_VALUE.finditer(text) if x.lastindex]
        edges = [0, *(edge for span in values for edge in span), len(text)]
        phrases.update(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        if len(phrases) > _MOST_PHRASES:
            return []
    # Without a quote, a run might as well be a part of a value.
    return sorted(x for x in phrases if '"' in x and len(x) > 1 and x.isprintable())


def _written(value: Any, key_order: Sequence[str]) -> str:
    value = plain(value)
    if isinstance(value, Mapping):
        keys = [key for key in key_order if key in value]
        keys += [key for key in value if key not in key_order]
        fields = (f"{_written(str(key), ())}: {_written(value[key], key_order)}" for key in keys)
        return "{" + ", ".join(fields) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(_written(item, key_order) for item in value) + "]"
    if isinstance(value, SpelledFloat):
        return value.spelling
    value = value.item() if isinstance(value, np.generic) else value
    return json.dumps(value, ensure_ascii=False, allow_nan=False)


def _objects(value: Any) -> Iterator[dict]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects(item)


def _object_of(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return fields


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(
    parse_float=SpelledFloat, parse_constant=_refuse_constant, object_pairs_hook=_object_of
)
