"""How a pretrained model is named. This needs no TensorFlow."""

import os
from pathlib import Path

HUB_PREFIX = "hf://"


def is_pretrained(name: object) -> bool:
    """Return whether a name is a model on the hub or a Transformers folder, and no file of ours."""
    if not isinstance(name, str | os.PathLike):
        return False
    return os.fspath(name).startswith(HUB_PREFIX) or Path(name, "config.json").is_file()
