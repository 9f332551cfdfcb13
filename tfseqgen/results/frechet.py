"""The Fréchet distance between two Gaussians."""

import warnings

import numpy as np
import numpy.typing as npt
import scipy.linalg

from tfseqgen.errors import InputWarning
from tfseqgen.results.arrays import as_rows, check_same_size
from tfseqgen.results.statistics import Statistics, check_feature_count

_TOLERANCE = 1e-8  # Relative, on a bound that overstates the error.


class Gaussian:
    """A mean, and a factor A of the covariance A A^T with no more columns than its rank needs."""

    def __init__(self, data: npt.ArrayLike | Statistics, name: str) -> None:
        if not isinstance(data, Statistics):
            rows = as_rows(data, name)
            if len(rows) <= rows.shape[1]:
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
    """|mu_r - mu_g|^2 + Tr(S_r + S_g - 2 (S_r S_g)^(1/2)), with covariances over n - 1.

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


def with_standard_error(
    first: Gaussian, second: Gaussian, first_rows: np.ndarray | None, second_rows: np.ndarray | None
) -> tuple[float, float]:
    """The distance, and its standard error by the delta method, from a sample of each set's rows.

    A row x moves the distance by 2 d . x + x^T (I - T) x, where x is centred, d is the difference
    of the means and T is the linear map that carries its Gaussian onto the other. A set without
    rows counts as fixed.
    """
    check_same_size(len(first.mean), len(second.mean))
    left, roots, right = np.linalg.svd(first.factor.T @ second.factor, full_matrices=False)
    kept = roots > 1e-10 * roots.max(initial=0)
    variance = 0.0
    for own, other, rows, basis in (
        (first, second, first_rows, right.T),
        (second, first, second_rows, left),
    ):
        if rows is not None and own.count:
            centred = rows - own.mean
            half_map = other.factor @ (basis[:, kept] / np.sqrt(roots[kept]))
            influence = 2 * centred @ (own.mean - other.mean) + np.sum(centred**2, axis=1)
            influence -= np.sum((centred @ half_map) ** 2, axis=1)
            variance += influence.var(ddof=1) / own.count
    return _from_roots(first, second, roots), float(np.sqrt(variance))


def bias_caution(first: Gaussian, second: Gaussian) -> str | None:
    if not (first.is_singular or second.is_singular):
        return None
    fewest = min(first.count or np.inf, second.count or np.inf)
    cause = "a singular covariance"
    if fewest <= len(first.mean):
        cause = f"{fewest} samples for {len(first.mean)} features"
    return f"with {cause}, the Fréchet distance is biased: compare it only at equal sample sizes"


def _from_roots(first: Gaussian, second: Gaussian, roots: np.ndarray) -> float:
    spread = np.sum(first.factor**2) + np.sum(second.factor**2) - 2 * roots.sum()
    return float(np.sum((first.mean - second.mean) ** 2) + max(spread, 0.0))
