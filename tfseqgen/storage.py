"""Atomic writes, format versions and the digests that files hold."""

import contextlib
import glob
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeGuard

from tfseqgen import runtime
from tfseqgen.errors import InputError

PathLike = str | os.PathLike[str]


def is_path(value: object) -> TypeGuard[PathLike]:
    """Return whether a value names a file, where it might also be texts or a model."""
    return isinstance(value, str | os.PathLike)


def is_keras_file(path: PathLike) -> bool:
    """Whether a path is named as a model's file is. Keras goes by the suffix alone."""
    return Path(path).suffix == ".keras"


def check_writable(path: PathLike, *, folder: bool = False) -> None:
    """Raise `InputError` now if writing `path` would fail later. Nothing is created."""
    path = Path(path)
    try:
        _refuse_special_file(path)
        if path.exists() and path.is_dir() != folder:
            raise InputError(f"{path}: cannot write: it is a {'file' if folder else 'folder'}")
        ancestor = next(parent for parent in path.resolve().parents if parent.exists())
        with tempfile.TemporaryDirectory(dir=ancestor) as scratch:
            Path(scratch, path.name).touch()
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from error


@contextlib.contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a place to write a file or folder, and move it to `path` once it is whole.

    On a worker that is not the chief, what was written is dropped.
    """
    tf = runtime.loaded_tensorflow()
    is_chief = tf is None or tf.distribute.get_strategy().extended.should_checkpoint
    no_room = () if tf is None else (tf.errors.ResourceExhaustedError, tf.errors.OutOfRangeError)
    try:
        _refuse_special_file(Path(path))
        with _replacing(Path(path)) if is_chief else _dropping(path) as draft:
            yield draft
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{path}: cannot write: {cause}") from error
    except no_room as error:
        raise InputError(f"{path}: cannot write: there is no room for it") from error


def _refuse_special_file(path: Path) -> None:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path}: cannot write: it is a pipe or a device; name a file")


@contextlib.contextmanager
def _replacing(given: Path) -> Iterator[Path]:
    # A link is written through, but its own name says what format to write.
    path = given.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{path.name[:50]}.draft-"
    left_by_kills = list(path.parent.glob(f"{glob.escape(prefix)}*"))
    scratch = Path(tempfile.mkdtemp(dir=path.parent, prefix=prefix))
    draft = scratch / (given.name if given.is_symlink() else path.name)
    replaced = scratch / ".replaced"
    try:
        yield draft
        # Or a loss of power could leave the new name on a file that never reached the disk.
        for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())
        # A rename cannot replace a folder that holds files.
        if draft.is_dir() and path.is_dir():
            path.rename(replaced)
        draft.replace(path)
    finally:
        if replaced.exists() and not path.exists():
            replaced.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)
    for stale in left_by_kills:
        shutil.rmtree(stale, ignore_errors=True)


@contextlib.contextmanager
def _dropping(path: PathLike) -> Iterator[Path]:
    # It is written all the same, since reading a model's metrics takes every worker.
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch, Path(path).name)


def digest(parts: Iterable[bytes]) -> str:
    """Return a short hash of a stream of bytes. Checkpoints hold these, so it must never change."""
    sha256 = hashlib.sha256()
    for part in parts:
        sha256.update(part)
    return sha256.hexdigest()[:16]


def check_version(what: str, found: int, supported: int) -> None:
    if not isinstance(found, int):
        raise InputError(f"{what} has {found!r:.40} for its format version, so it is damaged")
    if found > supported:
        raise InputError(
            f"{what} has format version {found}, and this tfseqgen reads up to {supported}: "
            "upgrade tfseqgen"
        )
