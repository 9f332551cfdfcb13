"""A language model from counts, quick enough to score millions of candidates."""

from typing import NamedTuple

import numpy as np

from tfseqgen.data.ids import END_ID, START_ID, UNKNOWN_ID

_UNSEEN = -1  # The row of an n-gram that the corpus lacks. Every table ends with one for it.


class _Order(NamedTuple):
    """The n-grams of one length, in the order of their keys."""

    keys: np.ndarray  # The row of the first n - 1 words, times the vocabulary, plus the last word.
    discounted: np.ndarray  # The probability of the last word that the n-gram keeps for itself.
    backoff: np.ndarray  # What each context of n - 1 words leaves to the shorter n-grams.


class NgramModel:
    """An n-gram model with interpolated Kneser-Ney smoothing (Chen and Goodman, 1999).

    Args:
        ids: the corpus end to end, each text followed by the end token.
        size: of the vocabulary. Any id past it is the unknown token.
    """

    def __init__(self, ids: np.ndarray, size: int, order: int) -> None:
        self.size = size
        starts = np.append(0, np.flatnonzero(ids == END_ID)[:-1] + 1)
        ids = np.insert(self._known(ids), np.repeat(starts, order - 1), START_ID)
        # For each length: the n-grams, the row of the one that ends at each place, and where
        # each first ends.
        keys, rows, firsts = [], [np.zeros(len(ids), np.int64)], []
        for _ in range(order):
            longer = np.roll(rows[-1], 1) * size + ids
            distinct, first, row = np.unique(longer, return_index=True, return_inverse=True)
            keys.append(distinct)
            firsts.append(first)
            rows.append(row)
        # The longest n-grams count their occurrences, and the rest the words that they follow.
        counted = [*firsts[1:], np.arange(len(ids))]
        self._orders = []
        for n, places in enumerate(counted):
            counts = np.bincount(rows[n + 1][places], ids[places] != START_ID, len(keys[n]))
            self._orders.append(_smoothed(keys[n], counts, keys[n] // size, rows[n].max() + 1))
        self._start = np.array([row[order - 2] for row in rows[1:order]])

    def start(self, *shape: int) -> np.ndarray:
        """Return the states [..., order - 1] of texts with no words yet."""
        return np.broadcast_to(self._start, (*shape, len(self._start)))

    def step(self, states: np.ndarray, words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log-probability of each word after its state, and the state after it."""
        words = self._known(words)
        shape = np.broadcast_shapes(states.shape[:-1], words.shape)
        probabilities, rows = np.float32(1 / self.size), []
        for order, contexts in zip(self._orders, [0, *np.moveaxis(states, -1, 0)], strict=True):
            keys = contexts * self.size + words
            matches = np.searchsorted(order.keys[:-1], keys)
            matches = np.where(order.keys[matches] == keys, matches, _UNSEEN)
            probabilities = order.discounted[matches] + order.backoff[contexts] * probabilities
            rows.append(np.broadcast_to(matches, shape))
        return np.log(probabilities), np.stack(rows[:-1], axis=-1)

    def _known(self, ids: np.ndarray) -> np.ndarray:
        return np.where(ids < self.size, ids, UNKNOWN_ID).astype(np.int64)


def _smoothed(keys: np.ndarray, counts: np.ndarray, contexts: np.ndarray, size: int) -> _Order:
    once, twice = np.sum(counts == 1), np.sum(counts == 2)
    discounts = np.minimum(counts, (once + 1) / (once + 2 * twice + 2))
    totals = np.bincount(contexts, counts, size + 1)
    freed = np.bincount(contexts, discounts, size + 1)
    discounted = (counts - discounts) / np.maximum(totals, 1)[contexts]
    backoff = np.where(totals > 0, freed / np.maximum(totals, 1), 1)
    return _Order(
        np.append(keys, np.iinfo(np.int64).max),
        np.append(discounted, 0).astype(np.float32),
        backoff.astype(np.float32),
    )
