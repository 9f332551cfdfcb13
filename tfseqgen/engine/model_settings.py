"""What a model is, read from its serialized config. The same rules serve every format."""

from collections.abc import Mapping
from typing import Any

from tfseqgen.engine.public_names import public_name

# Any other string in a config may be a text of the data.
_NAMES = ("architecture", "origin", "variance", "decoder")
_BOOKKEEPING = ("format_version", "trainable", "is_trained", "held_out_accuracy")
_NAMED_PARTS = ("backbone", "tokenizer", "source_tokenizer", "target_tokenizer")


def model_settings(serialized: Mapping[str, Any]) -> dict[str, Any]:
    """Return the sizes and switches of a model and of its parts, and the classes of the parts."""
    own: dict[str, Any] = {}
    of_parts: dict[str, Any] = {}
    for name, value in serialized["config"].items():
        if name in _BOOKKEEPING or value in ("", []):
            continue
        if isinstance(value, int | float) or (name == "domains" and isinstance(value, list)):
            own[name] = value
        elif name in _NAMES and isinstance(value, str):
            own[name] = public_name(value)
        elif name == "tokens" and isinstance(value, list):
            own[name] = len(value)
        elif name != "head" and _is_part(value):
            of_parts = model_settings(value) | of_parts
            if name in _NAMED_PARTS:
                own[name] = value["class_name"]
    if "vocabulary_size" in of_parts:
        of_parts.pop("tokens", None)
    return own | {name: value for name, value in of_parts.items() if name not in own}


def _is_part(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get("config"), Mapping)
