"""Transformers writes paths of the machine into a checkpoint's settings. Our files hold none."""

import json
from collections.abc import Mapping
from typing import Any

from tfseqgen.pretrained.checkpoint_files import parse_json

# Transformers sets each of these anew whenever it loads a checkpoint.
_PATH_SETTINGS = ("name_or_path", "_file", "_spm", "cache_dir", "vocab")


def without_paths(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return a model's or a tokenizer's settings, less those that say where it once lay.

    >>> without_paths({"_name_or_path": "/home/ada/t5", "sep_token": "/"})
    {'sep_token': '/'}
    """
    return {
        name: value
        for name, value in settings.items()
        if not (isinstance(value, str) and name.endswith(_PATH_SETTINGS))
    }


def file_without_paths(data: bytes, name: str) -> bytes:
    """Return a JSON file of settings `without_paths`: the very same bytes, if it has none."""
    settings = parse_json(data, name)
    kept = without_paths(settings)
    return data if kept == settings else json.dumps(kept, indent=2).encode()
