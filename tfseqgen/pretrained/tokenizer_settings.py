"""The settings that stand beside a checkpoint's tokenizer, in `tokenizer_config.json`."""

import json
from collections.abc import Mapping
from typing import Any

from tfseqgen.pretrained.checkpoint_files import parse_json

Files = Mapping[str, bytes]

TEMPLATE_FILE = "chat_template.jinja"
SETTINGS_FILES = ("tokenizer_config.json", "special_tokens_map.json", TEMPLATE_FILE)
# With these, Transformers runs `tokenizer.json` as it is, and not through a family's own class.
AS_DESCRIBED = {
    "tokenizer_class": "PreTrainedTokenizerFast",
    "model_input_names": ["input_ids", "attention_mask"],
    **dict.fromkeys(("added_tokens_decoder", "add_bos_token", "add_eos_token", "extra_ids")),
}


def read_settings(files: Files) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for name in ("special_tokens_map.json", "tokenizer_config.json"):
        settings |= parse_json(files.get(name, b"{}"), name)
    return settings


def changed_settings(files: Files, **changes: Any) -> Files:
    """Return the files with all their settings in one. A change to None removes a setting."""
    settings = {**read_settings(files), **changes}
    settings = {name: value for name, value in settings.items() if value is not None}
    kept = {name: data for name, data in files.items() if name != "special_tokens_map.json"}
    return {**kept, "tokenizer_config.json": json.dumps(settings, indent=2).encode()}


def special_tokens(settings: Mapping[str, Any]) -> dict[str, str]:
    """Return the special tokens by their roles, such as `eos_token`."""
    tokens = {role: x for role, x in settings.items() if role.endswith("_token")}
    spellings = {role: x["content"] if isinstance(x, dict) else x for role, x in tokens.items()}
    return {role: token for role, token in spellings.items() if isinstance(token, str)}


def template_source(files: Files) -> str | None:
    """Return the text of a tokenizer's chat template, if it has one."""
    if "tokenizer.json" not in files:
        return None
    if own_file := files.get(TEMPLATE_FILE):
        return own_file.decode()
    source = read_settings(files).get("chat_template")
    if isinstance(source, list):
        return {each["name"]: each["template"] for each in source}.get("default")
    return source or None


def template_settings(files: Files) -> dict[str, Any]:
    """Return the `source` and the `special_tokens` that a `ChatTemplate` is made from."""
    return {
        "source": template_source(files),
        "special_tokens": special_tokens(read_settings(files)),
    }
