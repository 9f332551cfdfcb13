"""Confidence intervals and significance tests for measures of a set of items."""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import numpy.typing as npt
import scipy.special

from tfseqgen.results.score import Score, share_interval

FEWEST_ITEMS = 100
_GROUPS = 20
_CELLS_A_BLOCK = 2**22
_ROUNDING = 1e-9

Interval = tuple[float, float]


def too_few_notes(count: int, items: str) -> list[str]:
    """Return a note for a result if `count` items are too few for confidence intervals."""
    if count >= FEWEST_ITEMS:
        return []
    return [
        f"Most confidence intervals need {FEWEST_ITEMS} {items}, and there are {count}: "
        "on so few they would be too narrow. Any that is given is exact."
    ]


def bootstrap_interval(value: float, resampled: np.ndarray, count: int) -> Interval | None:
    """Return Student's interval, lengthened on the side of the resamples' skew (Johnson, 1978).

    Their percentiles would fall short on skewed scores, such as ROUGE-2 and perplexity.
    """
    if np.ptp(resampled) <= _ROUNDING * abs(value):
        return None
    deviations = resampled - resampled.mean()
    error = deviations.std()
    quantile = scipy.special.stdtrit(count - 1, 0.975)
    skew = np.mean((deviations / error) ** 3) * (2 * quantile**2 + 1) / 6
    low = max(value - error * (quantile + max(-skew, 0)), resampled.min())
    high = min(value + error * (quantile + max(skew, 0)), resampled.max())
    return float(min(low, value)), float(max(high, value))


class Estimate(abc.ABC):
    """A measure's value on a set of items, which knows how far it would vary on another set."""

    value: float

    def score(self, baseline: "Estimate | None" = None) -> Score:
        """Return the value with its interval, and a p-value if given another system's estimate."""
        low, high = self.interval() or (None, None)
        return Score(self.value, low, high, None if baseline is None else self.p_value(baseline))

    @abc.abstractmethod
    def interval(self) -> Interval | None: ...

    @abc.abstractmethod
    def p_value(self, baseline: "Estimate") -> float | None:
        """Return the two-sided p-value of the difference from `baseline`, if it can be tested."""


@dataclasses.dataclass
class Summed(Estimate):
    """A function of the sums of the items' statistics [items, kinds], such as a mean or BLEU."""

    statistics: np.ndarray
    of_sums: Callable[[np.ndarray], float]
    resampler: "Resampler"
    is_share: bool = False

    def __post_init__(self) -> None:
        self.count = len(self.statistics)
        self.value = float(self.of_sums(self.statistics.sum(axis=0)))

    def interval(self) -> Interval | None:
        if self.is_share:
            return share_interval(self.value, self.count)
        if self.count < FEWEST_ITEMS:
            return None
        return bootstrap_interval(self.value, self._resampled, self.count)

    def p_value(self, baseline: Estimate) -> float | None:
        assert isinstance(baseline, Summed)
        gap = abs(self.value - baseline.value)
        if self.count == baseline.count:
            return self._by_swapping(baseline, gap)
        # With no pairs, a permutation test would take a difference of variances for one of means.
        fewest = min(self.count, baseline.count)
        if fewest < FEWEST_ITEMS:
            return None
        noise = self._resampled.var() + baseline._resampled.var()
        # The few items may by chance be all alike, so theirs is at least the variance of the many.
        most = max(self, baseline, key=lambda estimate: estimate.count)
        noise = max(noise, most._resampled.var() * (1 + most.count / fewest))
        return _t_test(gap, math.sqrt(noise), fewest - 1)

    @functools.cached_property
    def _resampled(self) -> np.ndarray:
        """The value on each bootstrap resample (Koehn, 2004)."""
        rng, sums = np.random.default_rng(self.resampler.seed), []
        for size in self._block_sizes():
            draws = rng.integers(self.count, size=(size, self.count))
            draws += self.count * np.arange(size)[:, None]
            times = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
            sums.append(times @ self.statistics)
        return self._of_each(np.concatenate(sums))

    def _by_swapping(self, baseline: "Summed", gap: float) -> float:
        """Return the p-value by paired approximate randomisation (Riezler and Maxwell, 2005)."""
        rng = np.random.default_rng(self.resampler.seed)
        differences = baseline.statistics - self.statistics
        moved = np.concatenate(
            [
                rng.integers(2, size=(size, self.count), dtype=bool) @ differences
                for size in self._block_sizes()
            ]
        )
        ours = self._of_each(self.statistics.sum(axis=0) + moved)
        theirs = self._of_each(baseline.statistics.sum(axis=0) - moved)
        as_far = np.abs(ours - theirs) >= gap - _ROUNDING * abs(self.value)
        return float((as_far.sum() + 1) / (len(as_far) + 1))

    def _block_sizes(self) -> list[int]:
        """Part the resamples into blocks whose table [resamples, items] is small."""
        total, step = self.resampler.resamples, max(1, _CELLS_A_BLOCK // self.count)
        return [min(step, total - start) for start in range(0, total, step)]

    def _of_each(self, sums: np.ndarray) -> np.ndarray:
        return np.array([self.of_sums(row) for row in sums])


@dataclasses.dataclass
class Jackknifed(Estimate):
    """A function of a whole set, with its `values` on each of `Resampler.subsets`.

    A bootstrap's repeated items would spoil a measure of diversity or of neighbours. The
    jackknife has none, and its variance is on average not too small (Efron and Stein, 1981).

    Attributes:
        count: the set's size. The value depends on it, so only sets of one size are tested.
        share_of: for a share of this many, whose interval keeps its width at 0 and 1.
        own_variance: of the value on the same items, if the function draws at random.
    """

    values: Sequence[float] | np.ndarray
    count: int
    bounds: Interval = (0, 1)
    share_of: int | None = None
    own_variance: float = 0.0

    def __post_init__(self) -> None:
        self.value = float(self.values[0])
        self._left_out = np.array(self.values[1:])

    def interval(self) -> Interval | None:
        if not self._left_out.size:
            return None
        error = math.sqrt(_jackknife_variance(self._left_out) + self.own_variance)
        margin = scipy.special.stdtrit(_GROUPS - 1, 0.975) * error
        above = margin
        if self.bounds == (0, math.inf) and margin:  # Such a score's error grows with it.
            above *= 1 + margin / max(2 * self.value, margin)
        low, high = np.clip([self.value - margin, self.value + above], *self.bounds).tolist()
        if self.share_of is not None:
            exact_low, exact_high = share_interval(self.value, self.share_of)
            return min(low, exact_low), max(high, exact_high)
        if margin <= _ROUNDING * abs(self.value):
            return None
        return min(low, self.value), max(high, self.value)

    def p_value(self, baseline: Estimate) -> float | None:
        assert isinstance(baseline, Jackknifed)
        if self.count != baseline.count or not self._left_out.size:
            return None
        variance = _jackknife_variance(self._left_out - baseline._left_out)
        variance += self.own_variance + baseline.own_variance
        return _t_test(abs(self.value - baseline.value), math.sqrt(variance), _GROUPS - 1)


@dataclasses.dataclass(frozen=True)
class Resampler:
    """Makes estimates. Sets of one size get the same resamples, so that their tests are paired."""

    resamples: int = 1000
    seed: int = 0

    def summed(self, statistics: npt.ArrayLike, score: Callable[[np.ndarray], float]) -> Summed:
        return Summed(np.asarray(statistics, np.float64), score, self)

    def mean(self, values: np.ndarray | list) -> Summed:
        """Estimate a mean. Masked values take no part in it, and a mean of none is 0."""
        masked = np.ma.asarray(values)
        statistics = np.column_stack([masked.filled(0), ~np.ma.getmaskarray(masked)])
        return self.summed(statistics, lambda sums: sums[0] / max(sums[1], 1))

    def share(self, marks: np.ndarray | list[bool]) -> Summed:
        return dataclasses.replace(self.mean(marks), is_share=True)

    def whole(
        self, count: int, score: Callable[[np.ndarray], float], bounds: Interval = (0, 1)
    ) -> Jackknifed:
        """Estimate a function of a whole set of `count` items, which it is given as a mask."""
        return Jackknifed([score(mask) for mask in self.subsets(count)], count, bounds)

    def subsets(self, count: int) -> np.ndarray:
        """Return masks [subsets, count]: the whole set and, if it is large, all but each group."""
        if count < FEWEST_ITEMS:
            return np.ones((1, count), bool)
        groups = np.random.default_rng(self.seed).permutation(count) % _GROUPS
        return groups != np.arange(-1, _GROUPS)[:, None]


def scores_of(
    estimates: Mapping[str, Estimate], baseline: Mapping[str, Estimate] | None = None
) -> dict[str, Score]:
    """Turn estimates into scores, each with a p-value if the baseline has the same metric."""
    baseline = baseline or {}
    return {metric: estimate.score(baseline.get(metric)) for metric, estimate in estimates.items()}


def tested_against_first(
    systems: Mapping[str, Mapping[str, Estimate]],
) -> dict[str, dict[str, Score]]:
    """Turn each system's estimates into scores, with p-values for all systems but the first."""
    first, *others = systems
    tested = {name: scores_of(systems[name], systems[first]) for name in others}
    return {first: scores_of(systems[first]), **tested}


def side_by_side(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return two sets' `subsets`, or only the whole sets if either is too small."""
    count = min(len(first), len(second))
    return first[:count], second[:count]


def _jackknife_variance(left_out: np.ndarray) -> float:
    return float((len(left_out) - 1) * left_out.var())


def _t_test(gap: float, error: float, degrees: int) -> float:
    if gap < 1e-12:
        return 1.0
    return float(2 * scipy.special.stdtr(degrees, -gap / max(error, 1e-300)))
