"""What a corpus has between two words, to fill a gap with."""

import numpy as np

from tfseqgen.data.ids import END_ID, PADDING_ID, UNKNOWN_ID

LONGEST_FILL = 3
_CHOICES = 8
_LARGE_PRIME = np.uint64(0x9E3779B97F4A7C15)


class Infilling:
    """Fills a gap from a corpus's counts. The end token stands for either edge of a text.

    Args:
        ids: a corpus end to end, each text followed by the end token.
        weights: how much each token counts. A fill counts as much as its tokens do on average.
        size: of the vocabulary.
    """

    def __init__(self, ids: np.ndarray, weights: np.ndarray, size: int) -> None:
        self._size = size
        parts = [self._counted(ids, weights, length) for length in range(1, LONGEST_FILL + 1)]
        gaps, fills, totals = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((-totals, gaps))
        # With a last row for the gaps that have too few.
        self._gaps = np.append(gaps[order], np.iinfo(np.int64).max)
        self._fills = np.vstack([fills[order], np.full(LONGEST_FILL, PADDING_ID)])

    def __call__(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return the commonest fills [..., choices, words], padded, between each pair of words."""
        gaps = self._gap(before, after)[..., None]
        rows = np.searchsorted(self._gaps, gaps) + np.arange(_CHOICES)
        return self._fills[np.where(self._gaps.take(rows, mode="clip") == gaps, rows, -1)]

    def _counted(self, ids: np.ndarray, weights: np.ndarray, length: int) -> tuple[np.ndarray, ...]:
        """Return the distinct gaps and fills of one length, with their weighted counts."""
        windows, weighed = (
            np.lib.stride_tricks.sliding_window_view(np.append(END_ID, values), length + 2)
            for values in (ids, weights)
        )
        worth = weighed[:, 1:-1].mean(axis=1)
        is_known = (windows[:, 1:-1] > UNKNOWN_ID) & (windows[:, 1:-1] < self._size)
        kept = (worth > 0) & is_known.all(axis=1)
        windows, hashes = np.minimum(windows[kept], self._size), np.zeros(kept.sum(), np.uint64)
        for column in windows.T:
            hashes = hashes * _LARGE_PRIME + column.astype(np.uint64)
        _, firsts, kinds = np.unique(hashes, return_index=True, return_inverse=True)
        windows = windows[firsts]
        fills = np.pad(windows[:, 1:-1], [(0, 0), (0, LONGEST_FILL - length)])
        return self._gap(windows[:, 0], windows[:, -1]), fills, np.bincount(kinds, worth[kept])

    def _gap(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        before, after = (np.minimum(x, self._size).astype(np.int64) for x in (before, after))
        return before * (self._size + 1) + after
