"""The Fréchet distance between two Gaussians, its standard error, and its limit without bias."""

import warnings
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import scipy.linalg

from tfseqgen.errors import InputError, InputWarning
from tfseqgen.results.arrays import check_same_size, checked_rows, tiles
from tfseqgen.results.resampling import Jackknifed
from tfseqgen.results.statistics import Statistics, check_feature_count

_TOLERANCE = 1e-8  # Relative, on a bound that overstates the error.
_SIZES = 15  # The points of FD-infinity's line.
_SMALLEST_SHARE = 0.2


class Gaussian:
    """A mean, and a factor A of the covariance A A^T with no more columns than its rank needs."""

    def __init__(self, data: npt.ArrayLike | Statistics, name: str) -> None:
        if not isinstance(data, Statistics):
            rows = checked_rows(data, name)
            if len(rows) <= rows.shape[1]:
                rows = rows.astype(np.float64)
                self.count: int | None = len(rows)
                self.mean = rows.mean(axis=0)
                self.factor = (rows - self.mean).T / np.sqrt(len(rows) - 1)
                self.is_singular = True
                return
            check_feature_count(rows.shape[1])
            data = Statistics.of(rows)
        # Cholesky with pivoting stops at the rank, so a singular covariance needs no added jitter.
        lower, pivots, rank, _ = scipy.linalg.lapack.dpstrf(data.covariance, lower=True)
        self.count = data.count
        self.mean = data.mean
        self.factor = np.tril(lower)[np.argsort(pivots), :rank]
        self.is_singular = rank < len(self.mean) or (self.count or np.inf) <= len(self.mean)


def frechet_distance(
    real: npt.ArrayLike | Statistics, generated: npt.ArrayLike | Statistics
) -> float:
    """Return |mu_r - mu_g|^2 + Tr(S_r + S_g - 2 (S_r S_g)^(1/2)), with covariances over n - 1.

    Each argument is features [samples, size] or their `Statistics`. For any factors S = A A^T, the
    trace of the root is the sum of the singular values of A_r^T A_g, so no matrix root is taken and
    the result is always real.

    >>> frechet_distance([[0.0], [2.0]], [[3.0], [5.0]])
    9.0
    """
    if isinstance(real, Statistics) and isinstance(generated, Statistics) and generated.origin:
        real.check_origin(generated.origin, "the real statistics")
    first, second = Gaussian(real, "the real set"), Gaussian(generated, "the generated set")
    distance = between(first, second)
    if caution := bias_caution(first, second):
        warnings.warn(caution, InputWarning, stacklevel=2)
    return distance


def between(first: Gaussian, second: Gaussian) -> float:
    """Return the Fréchet distance between two Gaussians."""
    check_same_size(len(first.mean), len(second.mean))
    product = first.factor.T @ second.factor
    # Squared singular values come quicker, as eigenvalues, but the small ones lose digits.
    gram = product @ product.T if len(product) <= product.shape[1] else product.T @ product
    squares = np.maximum(np.linalg.eigvalsh(gram), 0)
    rounding = np.finfo(np.float64).eps * squares.max(initial=0)
    distance = _from_roots(first, second, np.sqrt(squares))
    if 2 * np.sum(np.sqrt(squares + rounding) - np.sqrt(squares)) <= _TOLERANCE * distance:
        return distance
    return _from_roots(first, second, np.linalg.svdvals(product))


def with_influences(
    first: Gaussian, second: Gaussian, first_rows: np.ndarray | None, second_rows: np.ndarray | None
) -> tuple[float, list[np.ndarray | None]]:
    """Return the distance, and how much each sampled row of each set moves it: the delta method.

    A row x moves the distance by 2 d . x + x^T (I - T) x, over the set's size. There x is centred,
    d is the difference of the means, and T is the linear map that carries its Gaussian onto the
    other.
    """
    check_same_size(len(first.mean), len(second.mean))
    left, roots, right = np.linalg.svd(first.factor.T @ second.factor, full_matrices=False)
    kept = roots > 1e-10 * roots.max(initial=0)

    def influences(
        own: Gaussian, other: Gaussian, rows: np.ndarray | None, basis: np.ndarray
    ) -> np.ndarray | None:
        if rows is None:
            return None
        half_map = other.factor @ (basis[:, kept] / np.sqrt(roots[kept]))
        effects = np.empty(len(rows))
        for tile, centred in tiles(rows):
            centred -= own.mean
            effects[tile] = 2 * centred @ (own.mean - other.mean) + np.sum(centred**2, axis=1)
            effects[tile] -= np.sum((centred @ half_map) ** 2, axis=1)
        return effects

    return _from_roots(first, second, roots), [
        influences(first, second, first_rows, right.T),
        influences(second, first, second_rows, left),
    ]


def with_standard_error(
    first: Gaussian, second: Gaussian, first_rows: np.ndarray | None, second_rows: np.ndarray | None
) -> tuple[float, float]:
    """Return the distance and its standard error.

    A set without rows, or of no known size, counts as fixed.
    """
    distance, influences = with_influences(first, second, first_rows, second_rows)
    variances = [
        effects.var(ddof=1) / gaussian.count
        for effects, gaussian in zip(influences, (first, second), strict=True)
        if effects is not None and gaussian.count
    ]
    return distance, float(np.sqrt(sum(variances)))


def jackknifed(
    real: np.ndarray, generated: np.ndarray, subsets: tuple[np.ndarray, np.ndarray]
) -> Jackknifed:
    """Estimate the distance on each subset by the delta method, which takes one decomposition."""
    gaussians = Gaussian(real, "the real set"), Gaussian(generated, "the generated set")
    distance, influences = with_influences(*gaussians, real, generated)
    values = np.full(len(subsets[0]), distance)
    for effects, masks in zip(influences, subsets, strict=True):
        assert effects is not None
        values += masks @ (effects - effects.mean()) / masks.sum(axis=1)
    return Jackknifed(values, len(generated), (0, np.inf))


def bias_caution(first: Gaussian, second: Gaussian) -> str | None:
    """Return a warning if a covariance is singular, which biases the distance."""
    if not (first.is_singular or second.is_singular):
        return None
    fewest = min(first.count or np.inf, second.count or np.inf)
    cause = "a singular covariance"
    if fewest <= len(first.mean):
        cause = f"{fewest} samples for {len(first.mean)} features"
    return f"with {cause}, the Fréchet distance is biased: compare it only at equal sample sizes"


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
    """Extrapolate the Fréchet distance to infinitely many samples (Chong and Forsyth, 2020).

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


def _from_roots(first: Gaussian, second: Gaussian, roots: np.ndarray) -> float:
    spread = np.sum(first.factor**2) + np.sum(second.factor**2) - 2 * roots.sum()
    return float(np.sum((first.mean - second.mean) ** 2) + max(spread, 0.0))
