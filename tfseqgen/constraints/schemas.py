"""A user's JSON Schema: reading it, checking it, and the form in which a model follows it."""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jsonschema
import referencing

from tfseqgen.data.json_texts import NOT_JSON, parse_json_text
from tfseqgen.data.json_values import check_nesting
from tfseqgen.data.reading import read_lines
from tfseqgen.errors import InputError
from tfseqgen.storage import is_path

Schema = dict[str, Any]

_ANNOTATIONS = {
    *("$schema", "$id", "$comment", "title", "description", "default", "examples"),
    *("deprecated", "readOnly", "writeOnly", "discriminator"),
}
_MAPS = ("properties", "patternProperties", "$defs", "definitions")
_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLES = ("items", "additionalProperties")
_FORMATS = (
    "date",
    "time",
    "date-time",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uri",
    "uuid",
)
_SUPPORTED = {
    *_MAPS,
    *_LISTS,
    *_SINGLES,
    *("$ref", "type", "enum", "const", "required", "minProperties", "maxProperties"),
    *("minItems", "maxItems", "minLength", "maxLength", "pattern", "format", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
}


def read_schema(given: Any) -> Schema:
    """Return a checked schema, from a dictionary, a Pydantic class, a file or JSON itself."""
    name = "the schema"
    if hasattr(given, "model_json_schema"):
        given = given.model_json_schema()
    elif is_path(given):
        text = str(given)
        if not text.lstrip().startswith("{"):
            name, text = text, "\n".join(read_lines(given))
        try:
            given = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}: is not JSON: {error}") from error
    if not isinstance(given, Mapping):
        raise InputError(
            f"{name}: must be a JSON object, its file or a Pydantic class, not {given!r:.60}"
        )
    check_nesting(given, name)
    try:
        schema = json.loads(json.dumps(given, allow_nan=False))
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        place = "/".join(map(str, ["#", *error.absolute_path]))
        raise InputError(f"{name}: is no JSON Schema at {place}: {error.message:.200}") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: is not JSON: {error}") from error
    _check_keywords(schema, name)
    return schema


def subschemas(schema: Any, place: str = "#") -> Iterator[tuple[str, Schema]]:
    """Yield a schema and each one inside it, after its JSON pointer."""
    if not isinstance(schema, dict):
        return
    yield place, schema
    for keyword in _SINGLES:
        yield from subschemas(schema.get(keyword), f"{place}/{keyword}")
    for keyword in (*_MAPS, *_LISTS):
        parts = schema.get(keyword, [])
        for key, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
            key = str(key).replace("~", "~0").replace("/", "~1")
            yield from subschemas(part, f"{place}/{keyword}/{key}")


def as_followed(schema: Schema, key_order: Sequence[str] = ()) -> Schema:
    """Return the schema as a model follows it. Whatever fits that fits the user's own.

    Its properties stand in the order that the model has learned, since an engine writes them in the
    schema's. An object has no others unless the schema asks for them, and annotations are gone.
    """
    schema = copy.deepcopy(schema)
    nodes = dict(subschemas(schema))
    for node in nodes.values():
        _resolve_discriminator(node, nodes)
    is_closable = not any(map(_combines_properties, nodes.values()))
    ranks = {key: rank for rank, key in enumerate(key_order)}
    for node in nodes.values():
        for keyword in [x for x in node if x not in _SUPPORTED]:
            del node[keyword]
        if not (properties := node.get("properties")):
            continue
        if is_closable and not node.keys() & {"minProperties", "additionalProperties"}:
            parts = [node, *node.get("anyOf", []), *node.get("oneOf", [])]
            required = [key for x in parts if isinstance(x, dict) for key in x.get("required", [])]
            properties |= {key: {} for key in required if key not in properties}
            node["additionalProperties"] = False
        keys = sorted(properties, key=lambda key: ranks.get(key, len(ranks)))
        node["properties"] = {key: properties[key] for key in keys}
    return schema


def _resolve_discriminator(node: Schema, nodes: Mapping[str, Schema]) -> None:
    """Parts that one property tells apart cannot overlap, provided that it is always written."""
    tag = node.get("discriminator")
    key = tag.get("propertyName") if isinstance(tag, dict) else None
    if key is None or "oneOf" not in node or "anyOf" in node:
        return
    parts = [nodes.get(x.get("$ref", ""), x) for x in node["oneOf"] if isinstance(x, dict)]
    tags = [part.get("properties", {}).get(key) for part in parts]
    if not all(isinstance(x, dict) and x.keys() & {"const", "enum"} for x in tags):
        return
    values = [json.dumps(value) for x in tags for value in x.get("enum", [x.get("const")])]
    if len(set(values)) == len(values) and len(parts) == len(node["oneOf"]):
        node["anyOf"] = node.pop("oneOf")
        for part in parts:
            part["required"] = list(dict.fromkeys([*part.get("required", []), key]))


def _combines_properties(node: Schema) -> bool:
    """Where schemas combine, the properties of one are the additional ones of the other."""
    parts = [x for x in (*node.get("anyOf", []), *node.get("oneOf", [])) if isinstance(x, dict)]
    has_more = "$ref" in node or any(part.keys() - {"required"} for part in parts)
    return "allOf" in node or ("properties" in node and has_more)


def literals(schema: Schema) -> list[str]:
    """Return the keys and the fixed strings that a model must be able to write."""
    found = []
    for _, node in subschemas(schema):
        found += [*node.get("properties", []), *node.get("enum", []), node.get("const")]
    return list(dict.fromkeys(text for text in found if isinstance(text, str)))


class Validator:
    """Tells whether a text fits a schema, and why not."""

    def __init__(self, schema: Schema) -> None:
        # An empty registry fetches nothing.
        kind = jsonschema.Draft202012Validator
        self._validator = kind(
            schema, registry=referencing.Registry(), format_checker=kind.FORMAT_CHECKER
        )

    def is_valid(self, text: str) -> bool:
        value = parse_json_text(text)
        return value is not NOT_JSON and self._validator.is_valid(value)

    def fault_of(self, text: str) -> str | None:
        if (value := parse_json_text(text)) is NOT_JSON:
            return "it is not JSON, or it repeats a key"
        error = jsonschema.exceptions.best_match(self._validator.iter_errors(value))
        return error and f"{error.message:.200} (at {error.json_path})"


def _check_keywords(schema: Schema, name: str) -> None:
    nodes = dict(subschemas(schema))
    for place, node in nodes.items():
        for keyword in node:
            if not (keyword in _SUPPORTED or keyword in _ANNOTATIONS or keyword.startswith("x-")):
                raise InputError(f"{name}: the keyword {keyword!r}, at {place}, is not supported")
        if node.get("format", _FORMATS[0]) not in _FORMATS:
            raise InputError(
                f"{name}: the format {node['format']!r}, at {place}, is not supported; "
                f"{', '.join(_FORMATS)} are"
            )
        seen = {place}
        while (target := node.get("$ref")) is not None:
            if target not in nodes:
                raise InputError(
                    f"{name}: the $ref {target!r}, at {place}, names no part of this schema. "
                    "Nothing is fetched: put its target under $defs"
                )
            if target in seen:
                raise InputError(f"{name}: the $ref {target!r}, at {place}, leads only to itself")
            seen.add(target)
            node = nodes[target]
