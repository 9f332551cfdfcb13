import dataclasses
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.data.spool import Spool

_IDS_A_BLOCK = 2**21


@dataclasses.dataclass(frozen=True)
class IdRows:
    """Rows of ids, of any lengths, on the disk. Only their starts and lengths are in memory."""

    spool: Spool
    starts: np.ndarray
    lengths: np.ndarray

    @staticmethod
    def store(
        parts: Iterable[tuple[np.ndarray, np.ndarray]],
    ) -> tuple[Spool, np.ndarray, np.ndarray]:
        """Write rows to a spool, and return the `spool`, `starts` and `lengths` of an `IdRows`.

        Each of `parts` is some rows' ids end to end, and those rows' lengths.
        """
        spool, sizes = Spool(np.int32), [np.zeros(0, np.int32)]
        for values, part_lengths in parts:
            spool.append(values)
            sizes.append(part_lengths.astype(np.int32))
        lengths = np.concatenate(sizes)
        return spool, np.cumsum(lengths, dtype=np.int64) - lengths, lengths

    def select(self, rows: np.ndarray) -> Self:
        return dataclasses.replace(self, starts=self.starts[rows], lengths=self.lengths[rows])

    def padded(self, rows: np.ndarray) -> np.ndarray:
        offsets = np.arange(self.lengths[rows].max())
        ids = self.spool.view().take(self.starts[rows, None] + offsets, mode="clip")
        return np.where(offsets < self.lengths[rows, None], ids, PADDING_ID)

    def blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield every row, in parts as `store` takes them."""
        ends = np.cumsum(self.lengths, dtype=np.int64)
        cuts = np.searchsorted(ends, range(_IDS_A_BLOCK, ends[-1], _IDS_A_BLOCK))
        for rows in np.split(np.arange(len(ends)), cuts):
            lengths = self.lengths[rows]
            shifts = np.repeat(self.starts[rows] - (np.cumsum(lengths) - lengths), lengths)
            yield self.spool.view()[shifts + np.arange(len(shifts))], lengths

    def contents(self) -> Iterator[bytes]:
        yield self.lengths.tobytes()
        for ids, _ in self.blocks():
            yield ids.tobytes()

    def counts(self, size: int) -> np.ndarray:
        """Count each id below `size`. One more entry, the last, counts all the other ids."""
        blocks = (np.minimum(ids, size) for ids, _ in self.blocks())
        return np.sum([np.bincount(ids, minlength=size + 1) for ids in blocks], axis=0)
