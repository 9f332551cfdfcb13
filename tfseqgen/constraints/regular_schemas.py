"""The schemas that outlines-core turns into a regular expression exactly."""

import json
from typing import Any

import outlines_core.json_schema

from tfseqgen.constraints.schemas import Schema, subschemas

_SPACE = "[ ]?"
_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "null": type(None),
}
_KEYWORDS = {
    "object": {"properties", "required", "additionalProperties"},
    "array": {"items", "minItems", "maxItems"},
    "string": {"minLength", "maxLength"},
}
_MOST_PARTS = 5000  # With each $ref written out.
_MOST_OPTIONAL = 60  # Properties of one object, whose pattern grows with their square.


class Irregular(Exception):
    """The message names what a finite automaton cannot be built for."""


def pattern_of(schema: Schema) -> str:
    """Return the regular expression of a schema from `as_followed`, or raise `Irregular`."""
    written_out = _Inliner(schema).inlined(schema, ())
    pattern = outlines_core.json_schema.build_regex_from_schema(json.dumps(written_out), _SPACE)
    return pattern.replace(r"\x7F-\x9F", "")  # JSON allows these in a string.


class _Inliner:
    """Writes out each `$ref`, and stops at whatever outlines-core would ignore or get wrong."""

    def __init__(self, schema: Schema) -> None:
        self._nodes, self._count = dict(subschemas(schema)), 0

    def inlined(self, node: Any, references: tuple[str, ...]) -> Schema:
        self._count += 1
        if self._count > _MOST_PARTS:
            raise Irregular(f"over {_MOST_PARTS:,} parts")
        if not isinstance(node, dict):
            raise Irregular("a value of any type")
        node = {key: value for key, value in node.items() if key not in ("$defs", "definitions")}
        if node.keys() == {"$ref"}:
            if (target := node["$ref"]) in references:
                raise Irregular("a recursive $ref")
            return self.inlined(self._nodes[target], (*references, target))
        if node.keys() == {"anyOf"}:
            return {"anyOf": [self.inlined(part, references) for part in node["anyOf"]]}
        if node.keys() - {"type"} in ({"enum"}, {"const"}):
            return {"enum": _fixed_values(node)}
        if isinstance(kind := node.get("type"), list):
            return {"anyOf": [self.inlined(_narrowed(node, x), references) for x in kind]}
        for keyword in node.keys() - {"type", *_KEYWORDS.get(str(kind), ())}:
            raise Irregular(f"the keyword {keyword}" + ("" if kind else " with no type"))
        if kind is None:
            raise Irregular("a value of any type")
        for least, most in (("minItems", "maxItems"), ("minLength", "maxLength")):
            if node.get(least, 0) > node.get(most, float("inf")):
                raise Irregular(f"a {least} above its {most}")
        if kind == "array":
            return {**node, "items": self.inlined(node.get("items"), references)}
        return self._object(node, references) if kind == "object" else node

    def _object(self, node: Schema, references: tuple[str, ...]) -> Schema:
        properties, required = node.get("properties", {}), set(node.get("required", []))
        if node.get("additionalProperties") is not False or not required <= properties.keys():
            raise Irregular("additionalProperties")
        if not required and len(properties) > _MOST_OPTIONAL:
            raise Irregular(f"over {_MOST_OPTIONAL} properties, none of them required")
        for key in properties:
            _require_unescaped(key)
        inlined = {key: self.inlined(part, references) for key, part in properties.items()}
        return {**node, "properties": inlined}


def _narrowed(node: Schema, kind: str) -> Schema:
    """Return a schema of several types as that of one, with only the keywords that bear on it."""
    others = set().union(*(words for name, words in _KEYWORDS.items() if name != kind))
    return {key: value for key, value in node.items() if key not in others} | {"type": kind}


def _fixed_values(node: Schema) -> list[Any]:
    values, kinds = node.get("enum", [node.get("const")]), node.get("type", list(_TYPES))
    kinds = [kinds] if isinstance(kinds, str) else kinds
    for value in values or [[]]:
        is_plain = any(isinstance(value, _TYPES.get(kind, ())) for kind in kinds)
        if not is_plain or (isinstance(value, bool) and "boolean" not in kinds):
            raise Irregular(f"the fixed value {value!r:.40}")
        if isinstance(value, str):
            _require_unescaped(value)
    return values


def _require_unescaped(text: str) -> None:
    if json.dumps(text, ensure_ascii=False) != f'"{text}"':
        raise Irregular(f"the text {text!r:.40}, which needs an escape")
