"""How well a model's scores follow ratings that it did not learn from."""

import dataclasses

import numpy as np
import scipy.stats

from tfseqgen.results.score import share_interval


@dataclasses.dataclass(frozen=True)
class Agreement:
    """The share of pairs of replies that a model puts in the raters' order, with a 95% interval.

    The pairs are the choices, and every two replies with different scores. A tie counts as half.
    """

    value: float
    low: float
    high: float
    ratings: int
    chance: float = 0.5

    @property
    def beats_chance(self) -> bool:
        return self.low > self.chance

    def __str__(self) -> str:
        if not self.ratings:
            return "not measured, since there are too few ratings to hold any out"
        return (
            f"{self.value:.1%} [{self.low:.1%}, {self.high:.1%}] on {self.ratings} held-out "
            f"ratings; chance is {self.chance:.0%}"
        )


def measure_agreement(given: np.ndarray, predicted: np.ndarray, leads: np.ndarray) -> Agreement:
    """Measure how well predicted scores order the rated replies.

    `given` and `predicted` are the scores of scored replies, and `leads` is how far each chosen
    reply's predicted score lies above the rejected one's.
    """
    right, count = float(np.sum(np.sign(leads) + 1) / 2), len(leads)
    if unequal := _unequal_pairs(given):
        concordance = 0.5
        if predicted_unequal := _unequal_pairs(predicted):
            tau = scipy.stats.kendalltau(given, predicted).statistic
            concordance += tau * (predicted_unequal / unequal) ** 0.5 / 2
        # Pairs that share a reply are not independent. This many can be made that share none.
        apart = min(len(given) // 2, len(given) - np.unique(given, return_counts=True)[1].max())
        right, count = right + concordance * apart, count + int(apart)
    if not count:
        return Agreement(0.5, 0.0, 1.0, len(given))
    share = float(np.clip(right / count, 0, 1))  # Rounding can leave it just outside.
    return Agreement(share, *share_interval(share, count), len(given) + len(leads))


def _unequal_pairs(values: np.ndarray) -> float:
    counts = np.unique(values, return_counts=True)[1].astype(float)
    return (len(values) ** 2 - counts @ counts) / 2
