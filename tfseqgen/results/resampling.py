"""Intervals and paired tests for measures of a set of texts."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
import scipy.stats

from tfseqgen.results.result import Score

FEWEST_LINES = 4
_HALVES = 40


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A value, and how far it moves under resampling. Sets of one size get the same resamples."""

    value: float
    deviations: np.ndarray
    is_bootstrap: bool
    bounds: tuple[float, float] = (0, math.inf)
    share_of: int | None = None  # A share's interval is Wilson's, which has width at 0 and 1 too.

    def score(self, baseline: "Estimate | None" = None) -> Score:
        if not self.deviations.size:
            return Score(self.value)
        if self.share_of is not None:
            score = Score.of_share(self.value, self.share_of)
        elif self.is_bootstrap:
            score = Score(
                self.value, *(self.value + np.percentile(self.deviations, [2.5, 97.5])).tolist()
            )
        else:
            margin = scipy.stats.t.ppf(0.975, _HALVES - 1) * self.deviations.std(ddof=1)
            score = Score.around(self.value, margin, self.bounds)
        if baseline is None or not baseline.deviations.size:
            return score
        return dataclasses.replace(score, p_value=self._p_value(baseline))

    def _p_value(self, baseline: "Estimate") -> float:
        """Two-sided: how often chance alone parts the two as far as they are."""
        gap = abs(self.value - baseline.value)
        noise = self.deviations - baseline.deviations
        if gap < 1e-12:
            return 1.0
        if self.is_bootstrap:
            return float((np.count_nonzero(np.abs(noise) >= gap) + 1) / (len(noise) + 1))
        return float(2 * scipy.stats.t.sf(gap / max(noise.std(ddof=1), 1e-300), _HALVES - 1))


@dataclasses.dataclass(frozen=True)
class Resampler:
    resamples: int
    seed: int

    def summed(self, statistics: np.ndarray, score: Callable[[np.ndarray], float]) -> Estimate:
        """The bootstrap (Koehn, 2004), for a function of the sums of statistics [lines, kinds]."""
        statistics = np.asarray(statistics, np.float64)
        count = len(statistics)
        value = float(score(statistics.sum(axis=0)))
        generator = np.random.default_rng(self.seed)
        values = [
            score(np.bincount(generator.integers(count, size=count), minlength=count) @ statistics)
            for _ in range(self.resamples if count >= FEWEST_LINES else 0)
        ]
        return Estimate(value, np.array(values) - value, is_bootstrap=True)

    def mean(self, values: np.ndarray | list) -> Estimate:
        return self.summed(
            np.column_stack([values, np.ones(len(values))]), lambda sums: sums[0] / sums[1]
        )

    def share(self, marks: np.ndarray | list[bool]) -> Estimate:
        return dataclasses.replace(self.mean(marks), share_of=len(marks))

    def whole(
        self, count: int, score: Callable[[np.ndarray], float], bounds: tuple[float, float] = (0, 1)
    ) -> Estimate:
        """For a function of a whole set, which it is given as a mask.

        A bootstrap's repeated lines would spoil a measure of diversity. Random halves have none,
        and vary about their mean as much as the whole set would about its own.
        """
        generator = np.random.default_rng(self.seed)
        halves = [
            score(generator.permutation(count) < count // 2)
            for _ in range(_HALVES if count >= FEWEST_LINES else 0)
        ]
        deviations = np.array(halves) - (np.mean(halves) if halves else 0)
        return Estimate(
            float(score(np.ones(count, bool))), deviations, is_bootstrap=False, bounds=bounds
        )
