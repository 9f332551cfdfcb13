"""Reading `.npy` and `.npz` files, with the checks that tell a damaged one."""

import contextlib
import lzma
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike

FILE_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    OverflowError,  # An offset that no file can have.
    RuntimeError,  # zipfile's, for a flag of encryption or an unknown method or version.
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)
_DIRECTORY_ENTRY_SIGNATURE = b"PK\x01\x02"


class StoredArray(NamedTuple):
    """An array in a file, as its header describes it, with `stream` open at its data."""

    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype
    stream: IO[bytes]
    stored_bytes: int

    def check_size(self) -> None:
        """Refuse data that is not the size that the header says.

        It is the only check that a `.npy` file allows. A zip's checksum is read at the last byte.
        """
        expected = math.prod(self.shape) * self.dtype.itemsize
        if self.stored_bytes != expected:
            raise ValueError(
                f"an array's header says {self.dtype} {self.shape}, which takes "
                f"{expected:,} bytes, but {self.stored_bytes:,} follow it"
            )

    def read(self, rows: int | None = None) -> np.ndarray:
        """Read the whole array or, if it is not in Fortran's order, its next `rows`."""
        shape = self.shape if rows is None else (rows, *self.shape[1:])
        size = math.prod(shape)
        values = np.frombuffer(self.stream.read(size * self.dtype.itemsize), self.dtype, size)
        return values.reshape(shape, order="F" if self.is_fortran else "C")


@contextlib.contextmanager
def refusing_damage(path: PathLike) -> Iterator[None]:
    """Turn what reading a damaged file raises into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except FILE_ERRORS as error:
        raise InputError(f"{path}: not a NumPy file, or a damaged one: {cause(error)}") from error


def cause(error: Exception) -> str:
    """Return the start of the message, which may quote kilobytes of a damaged file."""
    if isinstance(error, EOFError):  # zipfile gives it no message.
        return "it ends too soon"
    return str(error)[:200]


@contextlib.contextmanager
def open_arrays(path: PathLike) -> Iterator[dict[str, StoredArray]]:
    """Open a file's arrays, by name. The one array of a `.npy` file is named "images"."""
    if not is_archive(path):
        with Path(path).open("rb") as stream:
            yield {"images": _stored_array(stream, Path(path).stat().st_size)}
        return
    with zipfile.ZipFile(path) as archive, contextlib.ExitStack() as streams:
        arrays = {}
        # A zip's directory has no checksum, and damage to it can rename or hide an array.
        for entry in archive.infolist():
            # A wrong length makes zipfile take the entries that follow for a comment.
            if _DIRECTORY_ENTRY_SIGNATURE in entry.extra + entry.comment:
                raise zipfile.BadZipFile("the entries of its zip directory overlap")
            member = streams.enter_context(archive.open(entry))  # Checks the entry's name.
            if entry.filename.endswith(".npy"):
                arrays[entry.filename.removesuffix(".npy")] = _stored_array(member, entry.file_size)
        yield arrays


def verify_checksums(path: PathLike) -> None:
    """Read an archive to its end, so that damage shows now and not after the last batch."""
    if is_archive(path):
        with refusing_damage(path), zipfile.ZipFile(path) as archive:
            if name := archive.testzip():
                raise zipfile.BadZipFile(f"{name} fails its CRC check")


def is_archive(path: PathLike) -> bool:
    """Whether a file is a zip, even one with a damaged end, which `is_zipfile` would deny."""
    with Path(path).open("rb") as stream:
        start = stream.read(len(np.lib.format.MAGIC_PREFIX))
    if start == np.lib.format.MAGIC_PREFIX:  # Pixels can spell a zip's signature.
        return False
    return start.startswith(b"PK\x03\x04") or zipfile.is_zipfile(path)


def _stored_array(stream: IO[bytes], size: int) -> StoredArray:
    """Read the header of the `.npy` array in a stream of `size` bytes."""
    version = np.lib.format.read_magic(stream)
    if version == (1, 0):
        parse = np.lib.format.read_array_header_1_0
    elif version in ((2, 0), (3, 0)):
        parse = np.lib.format.read_array_header_2_0
    else:
        raise ValueError(f"an array's header has the unknown version {version}")
    try:
        shape, is_fortran, dtype = parse(stream)
    except FILE_ERRORS:
        raise
    except Exception as error:  # It is parsed as Python, which can raise nearly anything.
        raise ValueError(f"an array's header cannot be parsed: {error}") from error
    if any(length < 0 for length in shape):
        raise ValueError(f"an array's header has the shape {shape}")
    return StoredArray(shape, is_fortran, dtype, stream, size - stream.tell())
