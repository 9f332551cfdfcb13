"""MAUVE (Pillutla et al., 2021): how far two sets' histograms over shared clusters overlap."""

import numpy as np
import numpy.typing as npt
import scipy.cluster.vq
import scipy.special

from tfseqgen.ops.vectors import unit_length
from tfseqgen.results.arrays import as_two_sets
from tfseqgen.results.resampling import Jackknifed

_EXPLAINED_VARIANCE = 0.9
_SAMPLES_A_CLUSTER = 10
_MOST_CLUSTERS = 500  # The paper's. Past it, the time would grow with the square of the samples.
_CLUSTERINGS = 5
_SCALE = 5
_MIXTURES = np.linspace(1e-6, 1 - 1e-6, 25)[:, None]


def mauve(real: npt.ArrayLike, generated: npt.ArrayLike, *, seed: int = 0) -> float:
    """Compute MAUVE of features [samples, size]: from 0 to 1, higher if the sets are more alike.

    It is the mean over five runs of k-means, so it moves less with the seed than one run does.
    """
    real, generated = as_two_sets(real, generated)
    whole_sets = np.ones((1, len(real)), bool), np.ones((1, len(generated)), bool)
    return jackknifed(real, generated, whole_sets, seed).value


def jackknifed(
    real: np.ndarray, generated: np.ndarray, subsets: tuple[np.ndarray, np.ndarray], seed: int
) -> Jackknifed:
    """Estimate MAUVE on each subset, with the clusters of the whole sets."""
    points = _principal_components(np.concatenate([real, generated], dtype=np.float64))
    clusters = round(min(len(real), len(generated)) / _SAMPLES_A_CLUSTER)
    clusters = min(max(clusters, 2), _MOST_CLUSTERS)
    rng, runs = np.random.default_rng(seed), []
    for _ in range(_CLUSTERINGS):
        first_centres = points[rng.choice(len(points), clusters, replace=False)]
        centres, _ = scipy.cluster.vq.kmeans(points, first_centres)
        labels = np.split(scipy.cluster.vq.vq(points, centres)[0], [len(real)])
        real_shares, generated_shares = (
            [np.bincount(own, mask, clusters) / mask.sum() for mask in masks]
            for own, masks in zip(labels, subsets, strict=True)
        )
        runs.append(list(map(_area_under_curve, real_shares, generated_shares)))
    noise = np.var([values[0] for values in runs], ddof=1) / _CLUSTERINGS
    return Jackknifed(np.mean(runs, axis=0), len(generated), own_variance=float(noise))


def _principal_components(rows: np.ndarray) -> np.ndarray:
    rows = unit_length(rows)
    rows -= rows.mean(axis=0)
    variances, directions = np.linalg.eigh(rows.T @ rows)
    explained = np.cumsum(variances[::-1])
    count = np.argmax(explained >= _EXPLAINED_VARIANCE * explained[-1]) + 1
    return (rows @ directions[:, -count:]).astype(np.float32)


def _area_under_curve(p: np.ndarray, q: np.ndarray) -> float:
    """Return the area under the divergence curve of two histograms, from (1, 0) to (0, 1)."""
    mixtures = _MIXTURES * p + (1 - _MIXTURES) * q
    x, y = (np.exp(-_SCALE * scipy.special.rel_entr(x, mixtures).sum(axis=1)) for x in (q, p))
    return float(-np.trapezoid([0, *y, 1], [1, *x, 0]))
