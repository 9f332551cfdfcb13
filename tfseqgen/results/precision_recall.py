"""Precision and recall by nearest-neighbour balls (Kynkäänniemi et al., 2019)."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from tfseqgen.errors import require_count
from tfseqgen.results.arrays import as_two_sets, squared_distances


class PrecisionRecall(NamedTuple):
    precision: float  # The share of generated samples that lie among the real ones: quality.
    recall: float  # The share of real samples that lie among the generated ones: coverage.


def precision_recall(
    real: npt.ArrayLike, generated: npt.ArrayLike, *, k: int = 3
) -> PrecisionRecall:
    """A sample lies among a set if it is as near to a member as that member's k-th neighbour is."""
    real, generated = as_two_sets(real, generated, minimum=require_count("k", k) + 1)
    rounding = 1e-12 * (real.var(axis=0).sum() + generated.var(axis=0).sum())
    real_radii, generated_radii = _radii(real, k) + rounding, _radii(generated, k) + rounding
    precise, recalled = 0, np.zeros(len(real), bool)
    for block, distances in squared_distances(generated, real):
        precise += int((distances <= real_radii).any(axis=1).sum())
        recalled |= (distances <= generated_radii[block, None]).any(axis=0)
    return PrecisionRecall(float(precise / len(generated)), float(recalled.mean()))


def _radii(rows: np.ndarray, k: int) -> np.ndarray:
    """Squared. Place 0 is the row itself."""
    tables = squared_distances(rows, rows)
    return np.concatenate([np.partition(table, k, axis=1)[:, k].copy() for _, table in tables])
