import mmap
import tempfile
import weakref
from typing import IO

import numpy as np
import numpy.typing as npt

from tfseqgen.errors import InputError

_MOST_BYTES_IN_MEMORY = 2**20


class Spool:
    """An array that is written piece by piece, and lives in a temporary file if it is large."""

    def __init__(self, dtype: npt.DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self._waiting = bytearray()
        self._file: IO[bytes] | None = None

    def append(self, values: np.ndarray | bytes) -> None:
        self._waiting += values if isinstance(values, bytes) else values.astype(self.dtype).data
        if len(self._waiting) > _MOST_BYTES_IN_MEMORY:
            self._flush()

    def view(self) -> np.ndarray:
        """Return all the values. What is read stays in memory only as long as the view does."""
        if self._file is None:
            return np.frombuffer(self._waiting, self.dtype)
        if self._waiting:
            self._flush()
        return np.frombuffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ), self.dtype)

    def _flush(self) -> None:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.write(self._waiting)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"cannot keep the corpus in a temporary file: {error.strerror}; "
                "make room, or name another folder in TMPDIR"
            ) from error
        self._waiting = bytearray()
