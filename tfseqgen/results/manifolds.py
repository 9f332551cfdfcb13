"""Quality and variety by the balls that reach from each sample to its k-th nearest neighbour."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from tfseqgen.errors import require_count
from tfseqgen.results.arrays import Neighbours, as_two_sets, squared_distances
from tfseqgen.results.resampling import Jackknifed

# The papers' k for each metric.
NEIGHBOURS = {"precision": 3, "recall": 3, "density": 5, "coverage": 5}
_SPARE_NEIGHBOURS = 6  # They stand in for those that a subset leaves out.


class PrecisionRecall(NamedTuple):
    precision: float  # The share of generated samples that lie among the real ones: quality.
    recall: float  # The share of real samples that lie among the generated ones: variety.


class DensityCoverage(NamedTuple):
    density: float  # The mean number of real balls that hold a generated sample, over k.
    coverage: float  # The share of real balls that hold a generated sample.


def precision_recall(
    real: npt.ArrayLike, generated: npt.ArrayLike, *, k: int = 3
) -> PrecisionRecall:
    """Compute precision and recall of features [samples, size] (Kynkäänniemi et al., 2019).

    A sample lies among a set if it is within any member's distance to its k-th nearest neighbour.
    """
    return PrecisionRecall(*_values(real, generated, PrecisionRecall._fields, k))


def density_coverage(
    real: npt.ArrayLike, generated: npt.ArrayLike, *, k: int = 5
) -> DensityCoverage:
    """Compute density and coverage of features [samples, size] (Naeem et al., 2020).

    They use only the balls around real samples, so generated outliers cannot raise them.
    """
    return DensityCoverage(*_values(real, generated, DensityCoverage._fields, k))


class Balls:
    """One set's balls, and which of the other set's samples lie in them, in each subset of both.

    Args:
        centres, samples: the two sets' subsets, as masks. A row that is left out has no ball.

    Attributes:
        of_samples, of_balls: how many balls hold each sample, and how many samples each ball holds.
    """

    def __init__(
        self, neighbours: Neighbours, centres: np.ndarray, samples: np.ndarray, k: int, slack: float
    ) -> None:
        places = np.sum(np.cumsum(centres[:, neighbours.indices], axis=2) < k, axis=2)
        places = np.minimum(places, neighbours.indices.shape[1] - 1)
        squared_radii = neighbours.squared_distances[np.arange(centres.shape[1]), places]
        self._squared_radii = np.where(centres, squared_radii + slack, -np.inf)
        self.k = k
        self.samples = samples
        self.of_samples = np.zeros(samples.shape, np.int64)
        self.of_balls = np.zeros(centres.shape, np.int64)

    def add(self, samples: slice, balls: slice, distances: np.ndarray) -> None:
        """Count the hits in one tile of the squared distances, [samples, balls]."""
        radii = self._squared_radii[:, balls]
        rows, columns = np.nonzero(distances <= radii.max(axis=0))  # Few, as a rule.
        near = distances[rows, columns]
        for subset, is_kept in enumerate(self.samples[:, samples]):
            is_hit = (near <= radii[subset, columns]) & is_kept[rows]
            self.of_samples[subset, samples] += np.bincount(rows, is_hit, len(is_kept)).astype(int)
            self.of_balls[subset, balls] += np.bincount(columns, is_hit, radii.shape[1]).astype(int)


class Manifolds:
    """Computes `metrics`, each with its k, in one pass over the distances between two sets.

    Args:
        subsets: masks of the real set's rows and of the generated set's, for the jackknife.
    """

    def __init__(
        self,
        real: np.ndarray,
        generated: np.ndarray,
        metrics: dict[str, int],
        subsets: tuple[np.ndarray, np.ndarray],
    ) -> None:
        self._metrics = list(metrics)
        self._real, self._generated = subsets
        count = max(metrics.values()) + _SPARE_NEIGHBOURS
        real_neighbours = _within(real, count)
        # At a tie, a sample is in the ball for the first paper and outside it for the second.
        slack = 1e-10 * real_neighbours.squared_distances[:, -1].mean() + 1e-300
        self._balls: dict[str, Balls] = {}
        if k := metrics.get("precision"):
            self._balls["precision"] = Balls(real_neighbours, self._real, self._generated, k, slack)
        if k := metrics.get("recall"):
            neighbours = _within(generated, count)
            self._balls["recall"] = Balls(neighbours, self._generated, self._real, k, slack)
        if k := metrics.get("density") or metrics.get("coverage"):
            self._balls["density"] = Balls(real_neighbours, self._real, self._generated, k, -slack)

        self.real_gaps = np.full(len(real), np.inf)  # Squared, to the nearest generated row.
        for down, across, table in squared_distances(generated, real):
            self.real_gaps[across] = np.minimum(self.real_gaps[across], table.min(axis=0))
            for name, balls in self._balls.items():
                if name == "recall":
                    balls.add(across, down, table.T)
                else:
                    balls.add(down, across, table)

    def estimates(self) -> dict[str, Jackknifed]:
        return {name: self._estimate(name) for name in self._metrics}

    def uncovered(self) -> np.ndarray:
        """Return the real rows whose balls hold no generated sample, the most distant first."""
        rows = np.flatnonzero(self._balls["density"].of_balls[0] == 0)
        return rows[np.argsort(-self.real_gaps[rows], kind="stable")]

    def _estimate(self, name: str) -> Jackknifed:
        balls = self._balls["density" if name == "coverage" else name]
        count = self._generated.shape[1]
        if name == "density":
            values = balls.of_samples.sum(axis=1) / (balls.k * balls.samples.sum(axis=1))
            return Jackknifed(values, count, (0, np.inf))
        hit_counts, among = balls.of_samples, balls.samples
        if name == "coverage":
            hit_counts, among = balls.of_balls, self._real
        shares = np.count_nonzero(hit_counts, axis=1) / among.sum(axis=1)
        return Jackknifed(shares, count, share_of=among.shape[1])


def usual_metrics(wanted: Collection[str], fewest_rows: int) -> dict[str, int]:
    """Return the wanted metrics that so many rows allow, each with its paper's k."""
    return {name: k for name, k in NEIGHBOURS.items() if name in wanted and fewest_rows > k}


def _within(rows: np.ndarray, count: int) -> Neighbours:
    return Neighbours(rows, min(count, len(rows) - 1)).add(rows, are_the_rows=True)


def _values(
    real: npt.ArrayLike, generated: npt.ArrayLike, names: tuple[str, ...], k: int
) -> list[float]:
    real, generated = as_two_sets(real, generated, minimum=require_count("k", k) + 1)
    whole_sets = np.ones((1, len(real)), bool), np.ones((1, len(generated)), bool)
    manifolds = Manifolds(real, generated, dict.fromkeys(names, k), whole_sets)
    return [estimate.value for estimate in manifolds.estimates().values()]
