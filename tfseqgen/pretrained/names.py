"""How a pretrained model is named. This needs no TensorFlow."""

import os
from pathlib import Path

HUB_PREFIX = "hf://"
ADAPTER_SETTINGS_FILE = "adapter_config.json"
EXPORT_SETTINGS_FILE = "tfseqgen.json"
DTYPES = ("float32", "bfloat16")


def is_pretrained(name: object) -> bool:
    """Return whether a name is a model on the hub or a Transformers folder, and no file of ours."""
    if not isinstance(name, str | os.PathLike):
        return False
    has_settings = any(Path(name, x).is_file() for x in ("config.json", ADAPTER_SETTINGS_FILE))
    return os.fspath(name).startswith(HUB_PREFIX) or (has_settings and not is_export(name))


def is_export(name: object) -> bool:
    """Return whether a name is a CTranslate2 folder that we wrote."""
    return isinstance(name, str | os.PathLike) and Path(name, EXPORT_SETTINGS_FILE).is_file()
