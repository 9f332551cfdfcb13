"""What the readers of `.npy` and `.npz` files share: the checks that tell a damaged one."""

import contextlib
import lzma
import math
import zipfile
import zlib
from collections.abc import Iterator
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
_BYTES_AT_ONCE = 2**20


class Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype

    @property
    def data_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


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
def open_archive(path: PathLike) -> Iterator[zipfile.ZipFile]:
    """Open a `.npz` file, and check its directory.

    A zip file's directory has no checksum, and damage to it can rename or hide an array.
    """
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            # A wrong length makes zipfile take the entries that follow for a comment.
            if _DIRECTORY_ENTRY_SIGNATURE in entry.extra + entry.comment:
                raise zipfile.BadZipFile("the entries of its zip directory overlap")
            archive.open(entry).close()  # Compares the name with that in the local header.
        yield archive


def read_header(stream: IO[bytes]) -> Header:
    """Read the header of the `.npy` array in `stream`, and leave the stream at the array's data."""
    version = np.lib.format.read_magic(stream)
    if version == (1, 0):
        parse = np.lib.format.read_array_header_1_0
    elif version in ((2, 0), (3, 0)):
        parse = np.lib.format.read_array_header_2_0
    else:
        raise ValueError(f"an array's header has the unknown version {version}")
    try:
        header = Header(*parse(stream))
    except FILE_ERRORS:
        raise
    except Exception as error:  # It is parsed as Python, which can raise nearly anything.
        raise ValueError(f"an array's header cannot be parsed: {error}") from error
    if any(length < 0 for length in header.shape):
        raise ValueError(f"an array's header has the shape {header.shape}")
    return header


def check_data_size(header: Header, actual_bytes: int) -> None:
    """Refuse an array whose data is not the size that its header says.

    It is the only check that a `.npy` file allows. In a zip, the checksum is read at the last byte.
    """
    is_pickled = header.dtype.hasobject
    if not is_pickled and header.data_bytes != actual_bytes:
        raise ValueError(
            f"an array's header says {header.dtype} {header.shape}, which takes "
            f"{header.data_bytes:,} bytes, but {actual_bytes:,} follow it"
        )


def verify_checksums(archive: zipfile.ZipFile) -> None:
    for entry in archive.infolist():
        with archive.open(entry) as stream:
            while stream.read(_BYTES_AT_ONCE):
                pass
