"""Context vectors of words, and the matching of two sets of words by them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse

from tfseqgen.data.ids import END_ID
from tfseqgen.ops.vectors import unit_length
from tfseqgen.tokenizers.column import Column

_NEIGHBOURS = 10
_SINKHORN_ITERATIONS = 30


class View(NamedTuple):
    """The neighbours of a word up to a distance: on the left, on the right, or on "both" sides."""

    side: Literal["left", "right", "both"]
    distance: int
    weight: float


# A wide window shows what a word is about, and the nearest words show its part of speech.
NEAR_VIEWS = (
    View("both", 5, 1.0),
    View("both", 1, 0.3),
    View("left", 2, 0.15),
    View("right", 2, 0.15),
)


class Contexts:
    """Square-rooted counts of each token's neighbours in a corpus. The end token is a line's edge.

    Attributes:
        counts: of each id.
        ranked: the ids of the corpus's words, the commonest first.
    """

    def __init__(self, corpus: Column, size: int, views: Sequence[View] = NEAR_VIEWS) -> None:
        self.counts = corpus.counts(size)[:size]
        order = np.argsort(-self.counts, kind="stable")
        self.ranked = order[(self.counts[order] > 0) & (order > END_ID)]

        def pairs_at(distance: int) -> scipy.sparse.csr_array:
            pairs = scipy.sparse.csr_array((size, size), dtype=np.float32)
            for ids, lengths in corpus.blocks():
                lines = np.repeat(np.arange(len(lengths)), lengths)
                left, right = ids[:-distance], ids[distance:]
                is_near = (lines[:-distance] == lines[distance:]) | (distance == 1)
                kept = is_near & (left < size) & (right < size)
                cells = (np.ones(kept.sum(), np.float32), (left[kept], right[kept]))
                pairs += scipy.sparse.csr_array(cells, shape=(size, size))
            return pairs

        right, self._views = pairs_at(1), []
        for distance in range(1, max(view.distance for view in views) + 1):
            if distance > 1:
                right = right + pairs_at(distance)
            for view in views:
                if view.distance == distance:
                    sides = {"left": right.T, "right": right, "both": right + right.T}
                    self._views.append((view.weight, _damped(sides[view.side])))

    def vectors(self, words: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        """Return unit vectors, comparable with another corpus's if the `neighbours` correspond."""
        parts = []
        for weight, view in self._views:
            part = unit_length(view[words][:, neighbours].toarray())
            parts.append(weight**0.5 * unit_length(part - part.mean(axis=0)))
        return unit_length(np.hstack(parts))


def csls(similarities: np.ndarray) -> np.ndarray:
    """Lower the similarities of words that are near to everything (Conneau et al., 2018)."""
    count = min(_NEIGHBOURS, *similarities.shape)
    of_rows = np.partition(similarities, -count, axis=1)[:, -count:].mean(axis=1, keepdims=True)
    of_columns = np.partition(similarities, -count, axis=0)[-count:].mean(axis=0)
    return 2 * similarities - of_rows - of_columns


def transport(
    scores: np.ndarray, supply: np.ndarray, demand: np.ndarray, temperature: float
) -> np.ndarray:
    """Compute how often each row's word becomes each column's, keeping both sides' frequencies.

    It is exp(scores / temperature) with its rows and columns rescaled, by Sinkhorn's method.
    """
    plan = np.exp((scores - scores.max()).astype(np.float64) / temperature)
    rows = np.ones(len(plan))
    for _ in range(_SINKHORN_ITERATIONS):
        columns = demand / demand.sum() / (rows @ plan)
        rows = supply / supply.sum() / (plan @ columns)
    plan *= rows[:, None]
    plan *= columns
    return plan


def _damped(counts: scipy.sparse.sparray) -> scipy.sparse.csr_array:
    """Damp co-occurrence counts, since a common neighbour says less than a rare one."""
    weights = scipy.sparse.diags_array((counts.sum(axis=0) + 1) ** -0.25)
    return scipy.sparse.csr_array(counts @ weights).sqrt().astype(np.float32)
