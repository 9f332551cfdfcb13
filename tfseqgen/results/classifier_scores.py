"""The Inception Score and its two halves, for any classifier."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import scipy.special

from tfseqgen.errors import InputError, require_count
from tfseqgen.results.arrays import checked_rows

PEERS_SEED = 2020  # torch-fidelity's, so that the same inputs fall into the same splits.


class ClassifierScores(NamedTuple):
    """The Inception Score, and the two entropies that it is made of."""

    mean: float  # Of exp(diversity - quality) over the splits.
    std: float
    quality: float  # Mean H(p(y | x)) in nats, over all samples. Lower is better.
    diversity: float  # H(p(y)), with p(y) the mean over all samples. Higher is better.


def inception_score(
    probabilities: npt.ArrayLike, *, splits: int = 10, seed: int = PEERS_SEED
) -> ClassifierScores:
    """Return exp(mean KL(p(y | x) || p(y))) on each of `splits` parts of the shuffled samples.

    >>> inception_score([[1, 0], [0, 1]], splits=1).mean
    2.0
    """
    rows = checked_rows(probabilities, "the probabilities", 0).astype(np.float64, copy=False)
    if len(rows) < require_count("splits", splits):
        raise InputError(f"{len(rows)} samples are fewer than the {splits} splits")
    sums = rows.sum(axis=1, keepdims=True)
    if rows.min() < 0 or np.abs(sums - 1).max() > 0.01:
        raise InputError("each row must hold probabilities that sum to one: apply a softmax first")
    order = np.random.RandomState(seed).permutation(len(rows))
    parts = np.split(order, [split * len(rows) // splits for split in range(1, splits)])
    totals, entropies = [], []
    for part in parts:
        normalised = rows[part] / sums[part]
        totals.append(normalised.sum(axis=0))
        entropies.append(_entropy(normalised).sum())
    sizes = np.array([len(part) for part in parts])
    scores = np.exp(_entropy(np.array(totals) / sizes[:, None]) - np.array(entropies) / sizes)
    quality = sum(entropies) / len(rows)
    diversity = _entropy(np.sum(totals, axis=0) / len(rows))
    return ClassifierScores(*map(float, (scores.mean(), scores.std(), quality, diversity)))


def _entropy(probabilities: np.ndarray) -> np.ndarray:
    return scipy.special.entr(probabilities).sum(axis=-1)
