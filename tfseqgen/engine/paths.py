"""Checks on the places where a model and its export go. They need no TensorFlow."""

import re
from pathlib import Path

from tfseqgen import storage
from tfseqgen.errors import InputError

_PARTS = re.compile(
    r"(saved_model|fingerprint)\.pb|assets|variables(/variables\.(index|data-\d+-of-\d+))?"
)


def check_model_path(path: storage.PathLike, *, overwrite: bool = True) -> None:
    if not str(path).endswith(".keras"):
        raise InputError(f"{path}: a model's file name must end in .keras")
    if not overwrite and Path(path).exists():
        raise InputError(f"{path}: the file exists already")
    storage.check_writable(path)


def check_export_path(path: storage.PathLike) -> None:
    """An export replaces its whole folder, so that may hold nothing but an earlier export."""
    storage.check_writable(path, folder=True)
    if Path(path).is_dir():
        is_export = (Path(path) / "saved_model.pb").exists()
        for entry in Path(path).rglob("*"):
            name = entry.relative_to(path).as_posix()
            if not (is_export and _PARTS.fullmatch(name)):
                raise InputError(f"{path}: holds {name}, and is not an export; choose a new folder")
