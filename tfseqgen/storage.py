"""Atomic writes and format versions."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tfseqgen.errors import InputError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike, *, folder: bool = False) -> None:
    """Raise `InputError` now if writing `path` would fail later. Nothing is created."""
    path = Path(path)
    try:
        if path.exists() and path.is_dir() != folder:
            raise InputError(f"{path}: cannot write: it is a {'file' if folder else 'folder'}")
        ancestor = next(parent for parent in path.resolve().parents if parent.exists())
        with tempfile.TemporaryDirectory(dir=ancestor) as scratch:
            Path(scratch, path.name).touch()
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from error


@contextlib.contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a place to write a file or folder, and move it to `path` once it is whole."""
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=path.parent, prefix=".tfseqgen-"))
    draft, replaced = scratch / path.name, scratch / "replaced"
    try:
        yield draft
        # A rename cannot replace a folder that holds files.
        if draft.is_dir() and path.is_dir():
            path.rename(replaced)
        draft.replace(path)
    finally:
        if replaced.exists() and not path.exists():
            replaced.rename(path)
        shutil.rmtree(scratch)


def check_version(what: str, found: int, supported: int) -> None:
    if found > supported:
        raise InputError(
            f"{what} has format version {found}, and this tfseqgen reads up to {supported}: "
            "upgrade tfseqgen"
        )
