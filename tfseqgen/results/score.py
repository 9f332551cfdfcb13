"""A value with its confidence interval."""

import dataclasses
import math

import numpy as np
import scipy.special

from tfseqgen.results.labels import Label

Z_95 = 1.959964


@dataclasses.dataclass(frozen=True)
class Score:
    """A value and its 95% confidence interval, which is None where the data give none.

    `p_value` tests the difference from the first system.
    """

    value: float
    low: float | None = None
    high: float | None = None
    p_value: float | None = None

    @classmethod
    def around(
        cls, value: float, margin: float, bounds: tuple[float, float] = (-math.inf, math.inf)
    ) -> "Score":
        low, high = np.clip([value - margin, value + margin], *bounds).tolist()
        return cls(float(value), min(low, float(value)), max(high, float(value)))

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return self.spelled(Label(""))

    def spelled(self, label: Label) -> str:
        """Return the value, its interval and its p-value, on the scale of a metric's label."""
        text = label.spell(self.value)
        if self.low is not None and self.high is not None:
            text += f" [{label.spell(self.low)}, {label.spell(self.high)}]"
        if self.p_value is not None:
            text += f" {p_text(self.p_value)}"
        return text


def p_text(p_value: float) -> str:
    """Return a p-value as a table gives it."""
    return "p<0.001" if p_value < 0.001 else f"p={p_value:.3f}"


def share_interval(share: float, count: int) -> tuple[float, float]:
    """Return the exact 95% confidence interval of a share (Clopper and Pearson, 1934).

    SciPy's needs a whole number of wins, and ties count as half.
    """
    wins, losses = share * count, (1 - share) * count
    low = scipy.special.betaincinv(wins, losses + 1, 0.025) if wins > 0 else 0.0
    high = scipy.special.betaincinv(wins + 1, losses, 0.975) if losses > 0 else 1.0
    return float(low), float(high)
