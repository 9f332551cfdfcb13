"""A checkpoint's file: arrays and a JSON record in a NumPy archive, whose checksums show damage."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from tfseqgen import storage
from tfseqgen.errors import InputError

# Version 1 has a list of all variables. Version 2 has them by path, without the frozen ones.
FORMAT_VERSION = 2
_ARRAY = "__array__"


def write_snapshot(path: Path, state: dict[str, Any]) -> None:
    """`state` is plain data, with NumPy arrays anywhere in it."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = f"array_{len(arrays)}"
        arrays[name] = np.asarray(value)
        return {_ARRAY: name}

    record = json.dumps({"format_version": FORMAT_VERSION, **state}, default=set_aside)
    with storage.atomic_path(path) as draft, draft.open("wb") as stream:
        np.savez(stream, record=np.frombuffer(record.encode(), np.uint8), **arrays)


def read_identity(path: Path) -> dict[str, Any] | None:
    """That of another run, to say how it differs. None if the file does not tell."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(json.loads(arrays["record"].tobytes())["identity"])
    except Exception:
        return None


def read_snapshot(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:  # NumPy stops short of a wrong header's checksum.
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
        with np.load(path, allow_pickle=False) as arrays:
            state = json.loads(
                arrays["record"].tobytes(),
                object_hook=lambda each: arrays[each[_ARRAY]] if _ARRAY in each else each,
            )
        version = state["format_version"]
    except Exception as error:  # NumPy, zipfile and JSON each have several for a bad file.
        raise InputError(f"{path}: the checkpoint is damaged; delete it to start again") from error
    storage.check_version(f"{path}: the checkpoint", version, FORMAT_VERSION)
    return state
