"""Atomic writes, locks, format versions and the digests that files hold."""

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

_DRAFT_LOCK = ".lock"
_unfinished: set[Path] = set()  # This process's drafts and locks.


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
        if not path.resolve().name:
            raise InputError(f"{path}: cannot write: it is the root folder")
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
    no_room = () if tf is None else (tf.errors.ResourceExhaustedError, tf.errors.OutOfRangeError)
    try:
        _refuse_special_file(Path(path))
        with _replacing(Path(path)) if _is_chief() else _dropping(path) as draft:
            yield draft
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{path}: cannot write: {cause}") from error
    except no_room as error:
        raise InputError(f"{path}: cannot write: there is no room for it") from error


@contextlib.contextmanager
def reserved(path: PathLike) -> Iterator[None]:
    """Keep other runs from an output for the length of the block, or refuse if one has it."""
    check_writable(path, folder=os.path.isdir(path))  # noqa: PTH112  (it never raises)
    target = Path(path).resolve()
    name = target.name[:50]
    lock = target.with_name(f".{name}.{digest([os.fsencode(target.name)])[:8]}.lock")
    with contextlib.ExitStack() as stack:
        try:
            if _is_chief():
                for folder in reversed([x for x in target.parents if not x.exists()]):
                    stack.callback(_remove_if_empty, folder)
                stack.enter_context(_locked(lock))
        except TimeoutError as error:
            raise InputError(
                f"{path}: another run is writing there; wait for it, or choose another name"
            ) from error
        except OSError as error:
            raise InputError(f"{path}: cannot write: {error.strerror}") from error
        yield


def previous_path(path: PathLike) -> Path:
    """Return where `keeping_previous` puts a file: `model.previous.keras` for `model.keras`."""
    whole = Path(path)
    return whole.with_name(f"{whole.stem}.previous{whole.suffix}")


@contextlib.contextmanager
def keeping_previous(path: PathLike) -> Iterator[None]:
    """Keep a file at its `previous_path`, if the block replaces it through `atomic_path`."""
    file, previous = Path(path).resolve(), previous_path(path)
    if not (_is_chief() and file.is_file()):
        yield
        return
    try:
        with _scratch_beside(previous) as scratch:
            kept, before = scratch / previous.name, file.stat()
            try:
                kept.hardlink_to(file)
            except OSError:  # Some file systems have no hard links.
                shutil.copy2(file, kept)
            try:
                yield
            finally:
                if not os.path.samestat(before, file.stat()):
                    kept.replace(previous)
    except OSError as error:
        raise InputError(f"{previous}: cannot write: {error.strerror}") from error


def remove_unfinished() -> None:
    """Delete this process's drafts and locks, just before it ends without unwinding."""
    for path in list(_unfinished):
        shutil.rmtree(path, ignore_errors=True)
        with contextlib.suppress(OSError):
            path.unlink()


def _is_chief() -> bool:
    tf = runtime.loaded_tensorflow()
    return tf is None or tf.distribute.get_strategy().extended.should_checkpoint


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _refuse_special_file(path: Path) -> None:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"{path}: cannot write: it is a pipe or a device; name a file")


@contextlib.contextmanager
def _replacing(given: Path) -> Iterator[Path]:
    # A link is written through, but its own name says what format to write.
    path = given.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with _scratch_beside(path) as scratch:
        draft = scratch / (given.name if given.is_symlink() else path.name)
        replaced = scratch / ".replaced"
        try:
            yield draft
            # Or a loss of power could leave the new name on a file that never reached the disk.
            for file in filter(Path.is_file, [draft, *draft.rglob("*")]):
                with file.open("r+b") as stream:
                    os.fsync(stream.fileno())
            if path.exists() and path.is_dir() == draft.is_dir():
                with contextlib.suppress(OSError):  # Some file systems have no modes.
                    shutil.copymode(path, draft)  # What its owner has made private stays so.
            # A rename cannot replace a folder that holds files.
            if draft.is_dir() and path.is_dir():
                path.rename(replaced)
            draft.replace(path)
        finally:
            if replaced.exists() and not path.exists():
                replaced.rename(path)


@contextlib.contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """Yield a hidden folder for one writer. If all goes well, remove those of killed ones too."""
    prefix = f".{path.name[:50]}.draft-"
    others = list(path.parent.glob(f"{glob.escape(prefix)}*"))
    scratch = Path(tempfile.mkdtemp(dir=path.parent, prefix=prefix))
    try:
        _unfinished.add(scratch)
        with _locked(scratch / _DRAFT_LOCK):
            yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        _unfinished.discard(scratch)
    for other in filter(Path.is_dir, others):
        with contextlib.suppress(OSError), _locked(other / _DRAFT_LOCK):  # Unless it is in use.
            shutil.rmtree(other, ignore_errors=True)


@contextlib.contextmanager
def _locked(file: Path) -> Iterator[None]:
    """Hold a lock that ends with the process, however that ends, or raise `TimeoutError`."""
    import filelock

    with filelock.FileLock(file, timeout=0):
        try:
            _unfinished.add(file)
            yield
        finally:
            _unfinished.discard(file)
            # While it is held: filelock then tells a latecomer that its file is gone.
            with contextlib.suppress(OSError):
                file.unlink()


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


def file_sha256(path: PathLike) -> str:
    """Return the hash of a file's bytes, as `sha256sum` prints it."""
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def check_version(what: str, found: int, supported: int) -> None:
    if not isinstance(found, int):
        raise InputError(f"{what} has {found!r:.40} for its format version, so it is damaged")
    if found > supported:
        raise InputError(
            f"{what} has format version {found}, and this tfseqgen reads up to {supported}: "
            "upgrade tfseqgen"
        )
