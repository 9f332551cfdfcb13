import array
import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tfseqgen.text.spool import Spool

_TEXTS_AT_ONCE = 512


class Lines(Sequence[str]):
    """A sequence of texts that stays on the disk, as `stream_lines` gives it.

    >>> lines = Lines(["one", "two", "three"])
    >>> len(lines), lines[-1], list(lines[:2])
    (3, 'three', ['one', 'two'])

    Args:
        texts: are read once, so a generator will do.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        self._bytes, bounds = Spool(np.uint8), array.array("q", [0])
        for encoded in map(str.encode, texts):
            self._bytes.append(encoded)
            bounds.append(bounds[-1] + len(encoded))
        self._bounds = np.frombuffer(bounds, np.int64)
        self._rows = np.arange(len(bounds) - 1, dtype=np.int32)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        """A text or, for a slice or an array of rows, `Lines` that share this one's file."""
        chosen = copy.copy(self)
        chosen._rows = np.atleast_1d(self._rows[index])
        return next(iter(chosen)) if isinstance(index, int | np.integer) else chosen

    def __iter__(self) -> Iterator[str]:
        for first in range(0, len(self), _TEXTS_AT_ONCE):
            rows, data = self._rows[first : first + _TEXTS_AT_ONCE], self._bytes.view().data
            spans = zip(self._bounds[rows].tolist(), self._bounds[rows + 1].tolist(), strict=True)
            yield from (str(data[start:end], "utf-8") for start, end in spans)

    def __repr__(self) -> str:
        return f"<{len(self)} Lines>"
