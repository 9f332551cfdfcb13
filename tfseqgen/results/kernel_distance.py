"""KID (Bińkowski et al., 2018): the unbiased MMD^2 with the kernel (x . y / d + 1)^3."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from tfseqgen.errors import require_count
from tfseqgen.results.arrays import as_two_sets, tiles
from tfseqgen.results.classifier_scores import PEERS_SEED


class KernelDistance(NamedTuple):
    """KID's mean over the subsets, and their standard deviation, which is no standard error."""

    mean: float
    std: float


def kernel_distance(
    real: npt.ArrayLike,
    generated: npt.ArrayLike,
    *,
    subsets: int = 100,
    subset_size: int = 1000,
    seed: int = PEERS_SEED,
) -> KernelDistance:
    """Compute KID over random subsets of features [samples, size].

    A subset is no larger than the smaller set.

    It is unbiased, so it falls below zero half the time when the two sets are alike.
    """
    real, generated = as_two_sets(real, generated)
    size = min(require_count("subset_size", subset_size, minimum=2), len(real), len(generated))
    rng = np.random.RandomState(seed)
    draws = []
    for _ in range(require_count("subsets", subsets)):
        real_rows = rng.choice(len(real), size, replace=False)
        generated_rows = rng.choice(len(generated), size, replace=False)
        draws.append((real_rows, generated_rows))
    if max(len(real), len(generated)) ** 2 <= subsets * size**2:
        # The subsets overlap so much that it is quicker to make each kernel value once.
        in_real = np.zeros((len(real), subsets))
        in_generated = np.zeros((len(generated), subsets))
        for subset, (real_rows, generated_rows) in enumerate(draws):
            in_real[real_rows, subset] = 1
            in_generated[generated_rows, subset] = 1
        values = _mmd(real, generated, in_real, in_generated)
    else:
        ones = np.ones((size, 1))
        values = np.ravel([_mmd(real[one], generated[other], ones, ones) for one, other in draws])
    return KernelDistance(float(values.mean()), float(values.std()))


def standard_error(real: np.ndarray, generated: np.ndarray) -> float:
    """Return the standard error of KID on both whole sets, from how much each row moves it."""
    variance = 0.0
    for own, other in ((real, generated), (generated, real)):
        within = _kernel_sums(own, own, np.full((len(own), 1), 1 / (len(own) - 1)), distinct=True)
        across = _kernel_sums(own, other, np.full((len(other), 1), 1 / len(other)))
        variance += 4 * np.var(within - across, ddof=1) / len(own)
    return float(np.sqrt(variance))


def _mmd(x: np.ndarray, y: np.ndarray, in_x: np.ndarray, in_y: np.ndarray) -> np.ndarray:
    """Return the MMD^2 of each subset, whose members a column of `in_x` and of `in_y` marks."""
    size = in_x[:, 0].sum()
    within = np.sum(in_x * _kernel_sums(x, x, in_x, distinct=True), axis=0)
    within += np.sum(in_y * _kernel_sums(y, y, in_y, distinct=True), axis=0)
    across = np.sum(in_x * _kernel_sums(x, y, in_y), axis=0)
    return within / (size * (size - 1)) - 2 * across / size**2


def _kernel_sums(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, *, distinct: bool = False
) -> np.ndarray:
    """K(x, y) @ weights, where `distinct` leaves out each row's pairing with itself."""
    sums = np.zeros((len(x), weights.shape[1]))
    for down, tile in tiles(x):
        for across, others in tiles(y):
            base = tile @ others.T / x.shape[1] + 1
            kernel = base * base * base
            if distinct and down == across:
                np.fill_diagonal(kernel, 0)
            sums[down] += kernel @ weights[across]
    return sums
