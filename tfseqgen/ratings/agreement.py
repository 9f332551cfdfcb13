"""How well a model's scores follow ratings that it did not learn from."""

import dataclasses
import zlib

import numpy as np
import scipy.stats

from tfseqgen.ratings.rating import Rating, Scored

_HELD_OUT_SHARE, _MOST_HELD_OUT, _FEWEST_GROUPS = 0.15, 2000, 20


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
        return (
            f"{self.value:.1%} [{self.low:.1%}, {self.high:.1%}] on {self.ratings} held-out "
            f"ratings; chance is {self.chance:.0%}"
        )


def measure_agreement(given: np.ndarray, predicted: np.ndarray, leads: np.ndarray) -> Agreement:
    """From the given and predicted scores of replies, and each chosen reply's predicted lead."""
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
    low, high = scipy.stats.binomtest(round(right), count).proportion_ci(method="wilson")
    return Agreement(float(right / count), float(low), float(high), len(given) + len(leads))


def hold_out_ratings(ratings: list[Rating]) -> tuple[list[Rating], list[Rating]]:
    """Those to learn from, and 15% to judge by: of whole prompts or, if those are few, replies."""
    groups = [rating.prompt for rating in ratings]
    if len(set(groups)) < _FEWEST_GROUPS:
        groups = [x.completion if isinstance(x, Scored) else x.chosen + x.rejected for x in ratings]
    if len(set(groups)) < _FEWEST_GROUPS:
        groups = [str(row) for row in range(len(ratings))]
    names = sorted(set(groups), key=lambda name: (zlib.crc32(name.encode()), name))
    share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(ratings))
    held_out = set(names[: round(share * len(names)) if len(names) >= _FEWEST_GROUPS else 0])
    pairs = list(zip(ratings, groups, strict=True))
    return [x for x, y in pairs if y not in held_out], [x for x, y in pairs if y in held_out]


def _unequal_pairs(values: np.ndarray) -> float:
    counts = np.unique(values, return_counts=True)[1].astype(float)
    return (len(values) ** 2 - counts @ counts) / 2
