"""A checkpoint's file: arrays and a JSON record in a NumPy archive, whose checksums show damage."""

import contextlib
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfseqgen import storage
from tfseqgen.errors import InputError

FORMAT_VERSION = 3
_ARRAY = "__array__"

Snapshot = dict[str, Any]  # Plain data, with NumPy arrays anywhere in it.


def write_snapshot(path: Path, snapshot: Snapshot) -> None:
    """Write a snapshot in today's format. An earlier file is replaced once the new one is whole."""
    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        name = f"array_{len(arrays)}"
        arrays[name] = np.asarray(value)
        return {_ARRAY: name}

    record = json.dumps({**snapshot, "format_version": FORMAT_VERSION}, default=set_aside)
    with storage.atomic_path(path) as draft, draft.open("wb") as stream:
        np.savez(stream, record=np.frombuffer(record.encode(), np.uint8), **arrays)


def read_snapshot(path: Path) -> Snapshot:
    """Return the whole snapshot in a file, in the format that it was written in."""
    with refusing_damage(path):
        with zipfile.ZipFile(path) as archive:  # NumPy stops short of a wrong header's checksum.
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
        with np.load(path, allow_pickle=False) as arrays:
            return json.loads(
                arrays["record"].tobytes(),
                object_hook=lambda node: arrays[node[_ARRAY]] if _ARRAY in node else node,
            )


def read_records(folder: Path, fit_number: int | None = None) -> dict[Path, Snapshot]:
    """Return the plain data of each checkpoint in a folder, without reading its arrays.

    A damaged or newer file is refused, since nothing shows that it belongs to another run.
    """
    records = {}
    for path in sorted(folder.glob(f"{fit_number or '*'}-*.npz")):
        if re.fullmatch(r"\d+-[0-9a-f]{16}", path.stem):
            with refusing_damage(path), np.load(path, allow_pickle=False) as arrays:
                records[path] = json.loads(arrays["record"].tobytes())
                version = records[path]["format_version"]
            storage.check_version(f"{path}: the checkpoint", version, FORMAT_VERSION)
    return records


@contextlib.contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Turn any failure to read a checkpoint into an `InputError` that names its file."""
    try:
        yield
    except Exception as error:  # NumPy, zipfile and JSON each have several for a bad file.
        raise InputError(f"{path}: the checkpoint is damaged; delete it to start again") from error
