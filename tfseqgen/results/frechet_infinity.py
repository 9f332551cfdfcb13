"""The Fréchet distance without its bias (Chong and Forsyth, 2020)."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from tfseqgen.errors import InputError
from tfseqgen.results.arrays import checked_rows
from tfseqgen.results.frechet import Gaussian, between, with_standard_error
from tfseqgen.results.statistics import Statistics

_SIZES = 15
_SMALLEST_SHARE = 0.2


class FrechetInfinity(NamedTuple):
    """The Fréchet distance at infinitely many samples, and its standard error."""

    value: float
    standard_error: float


def require_samples(count: int, features: int) -> None:
    """Refuse too few samples for FD-infinity.

    The sizes must lie above the number of features, and far enough apart to give a slope.
    """
    fewest = 2 * (features + _SIZES)
    if count < fewest:
        raise InputError(
            f"FD-infinity on {features} features needs {fewest} samples of each set, "
            f"and there are {count}"
        )


def frechet_infinity(
    real: npt.ArrayLike | Statistics, generated: npt.ArrayLike, *, seed: int = 0
) -> FrechetInfinity:
    """Extrapolate the Fréchet distance to infinitely many samples.

    It fits a straight line through the distance at 15 sample sizes n, against 1 / n.

    Both sets of features shrink by the same share, since each adds its own bias. Real `Statistics`
    cannot, and keep theirs. For sets that are alike, it falls below zero about half the time.
    """
    generated = checked_rows(generated, "the generated set")
    real_rows = None if isinstance(real, Statistics) else checked_rows(real, "the real set")
    count = len(generated) if real_rows is None else min(len(generated), len(real_rows))
    features = generated.shape[1]
    require_samples(count, features)
    rng = np.random.default_rng(seed)
    whole = Gaussian(real, "the real set")

    def part(rows: np.ndarray, share: float) -> Gaussian:
        return Gaussian(rows[rng.permutation(len(rows))[: round(share * len(rows))]], "")

    shares = np.linspace(max(_SMALLEST_SHARE, (features + _SIZES) / count), 1, _SIZES)
    distances = [
        between(whole if real_rows is None else part(real_rows, share), part(generated, share))
        for share in shares[:-1]
    ]
    last, error = with_standard_error(whole, Gaussian(generated, ""), real_rows, generated)
    # Least squares makes the intercept a weighted sum, to which each part adds its own noise.
    weights = np.linalg.pinv(np.column_stack([np.ones(_SIZES), 1 / shares]))[0]
    growth = np.sqrt(1 + weights**2 @ (1 / shares**2 - 1))
    return FrechetInfinity(float(weights @ [*distances, last]), float(error * growth))
