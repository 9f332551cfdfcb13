"""The likelihood of real samples under Gaussians put on generated ones (Parzen windows)."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import scipy.special

from tfseqgen.errors import InputError, require_positive
from tfseqgen.results.arrays import as_two_sets, squared_distances


class KernelDensity(NamedTuple):
    """A kernel density's log-likelihood, its standard error, and the kernels' width."""

    log_likelihood: float  # The mean over the real samples, in nats.
    standard_error: float
    width: float


def kernel_density_likelihood(
    real: npt.ArrayLike,
    generated: npt.ArrayLike,
    *,
    held_out: npt.ArrayLike | None = None,
    width: float | None = None,
) -> KernelDensity:
    """Return the mean log-likelihood of real samples under Gaussians put on generated ones.

    It depends on the number of generated samples, and says little of quality or diversity.

    The Gaussians' standard deviation is `width`, or else the one under which the real samples
    `held_out` are likeliest. With neither, a fifth of `real` is held out for that, and not scored.
    """
    real, generated = as_two_sets(real, generated, minimum=1)
    if width is not None and held_out is not None:
        raise InputError("give a width, or held-out samples to choose one by, not both")
    if width is None:
        if held_out is None:
            order = np.random.RandomState(0).permutation(len(real))
            held_out, real = np.split(real[order], [-(-len(real) // 5)])
        width = _best_width(*as_two_sets(held_out, generated, minimum=1))
    if len(real) < 2:
        raise InputError(f"the real set: needs 2 samples or more to score, but has {len(real)}")
    values = _log_densities(real, generated, np.array([require_positive("width", width)]))[0]
    return KernelDensity(float(values.mean()), float(values.std(ddof=1) / len(real) ** 0.5), width)


def _best_width(held_out: np.ndarray, centres: np.ndarray) -> float:
    """Find the width under which the held-out samples are likeliest.

    At the best width, size * width^2 is a mean of squared distances, which brackets it.
    """
    nearest, farthest = np.full(len(held_out), np.inf), np.zeros(len(held_out))
    for rows, _, table in squared_distances(held_out, centres):
        nearest[rows] = np.minimum(nearest[rows], table.min(axis=1))
        farthest[rows] = np.maximum(farthest[rows], table.max(axis=1))
    low, high = (np.sqrt(side.mean() / centres.shape[1]) for side in (nearest, farthest))
    if low <= 1e-6 * high:
        raise InputError("the held-out samples are among the generated ones, so no width is best")
    for _ in range(3):
        widths = np.geomspace(low, high, 13)
        best = int(_log_densities(held_out, centres, widths).mean(axis=1).argmax())
        low, high = widths[max(best - 1, 0)], widths[min(best + 1, 12)]
    return float(widths[best])


def _log_densities(rows: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Return the log-density of each row at each width, [widths, rows]."""
    sums = np.full((len(widths), len(rows)), -np.inf)
    for tile, _, table in squared_distances(rows, centres):
        more = [scipy.special.logsumexp(table / (-2 * width**2), axis=1) for width in widths]
        sums[:, tile] = np.logaddexp(sums[:, tile], more)
    normalisers = np.log(len(centres)) + centres.shape[1] * np.log(np.sqrt(2 * np.pi) * widths)
    return sums - normalisers[:, None]
