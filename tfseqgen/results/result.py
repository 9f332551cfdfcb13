"""What every evaluation returns."""

import dataclasses
import math
from typing import Any

import numpy as np
import scipy.special
import tabulate

from tfseqgen.data.display import harmless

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
        text = f"{self.value:.4g}"
        if self.low is not None:
            text += f" [{self.low:.4g}, {self.high:.4g}]"
        if self.p_value is not None:
            text += " p<0.001" if self.p_value < 0.001 else f" p={self.p_value:.3f}"
        return text


@dataclasses.dataclass(frozen=True)
class Example:
    """One sample for a report: named texts, or a small uint8 image and perhaps one `beside` it."""

    score: float
    texts: dict[str, str] = dataclasses.field(default_factory=dict)
    image: np.ndarray | None = None
    beside: np.ndarray | None = None

    def __str__(self) -> str:
        width = max(map(len, self.texts), default=0)
        return "\n".join(f"{name:>{width}}: {harmless(text)}" for name, text in self.texts.items())


@dataclasses.dataclass(frozen=True)
class Result:
    """The scores of an evaluation, with its baselines, settings and notes.

    `result["bleu"]` is a score of the first system, and `print(result)` shows them all.

    Attributes:
        systems, controls: for each name, its scores by metric.
        settings: what produced the scores.
        notes: what a reader should know before trusting them.
        examples: the best and the worst samples, under their headings.
    """

    systems: dict[str, dict[str, Score]]
    controls: dict[str, dict[str, Score]]
    settings: dict[str, Any]
    notes: list[str]
    examples: dict[str, list[Example]] = dataclasses.field(repr=False)

    @property
    def metrics(self) -> list[str]:
        """The names of all the metrics that any system has."""
        return list(dict.fromkeys(name for scores in self.systems.values() for name in scores))

    def __getitem__(self, metric: str) -> Score:
        return next(iter(self.systems.values()))[metric]

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the examples, ready for `json.dumps`."""
        plain = dataclasses.asdict(dataclasses.replace(self, examples={}))
        del plain["examples"]
        return plain

    def __str__(self) -> str:
        # A block for each metric stays narrow however many systems there are.
        columns = list(self.systems.items())
        columns += [(f"baseline: {name}", scores) for name, scores in self.controls.items()]
        rows = []
        for metric in self.metrics:
            heading = metric
            for name, scores in columns:
                if metric in scores:
                    rows.append([heading, str(name), str(scores[metric])])
                    heading = ""
        headers = ["metric", "", "score [95% confidence interval]"]
        lines = [tabulate.tabulate(rows, headers, disable_numparse=True), ""]
        lines += [f"{name.replace('_', ' ')}: {value}" for name, value in self.settings.items()]
        return "\n".join(lines + [f"note: {note}" for note in self.notes])


def share_interval(share: float, count: int) -> tuple[float, float]:
    """Return the exact 95% confidence interval of a share (Clopper and Pearson, 1934).

    SciPy's needs a whole number of wins, and ties count as half.
    """
    wins, losses = share * count, (1 - share) * count
    low = scipy.special.betaincinv(wins, losses + 1, 0.025) if wins > 0 else 0.0
    high = scipy.special.betaincinv(wins + 1, losses, 0.975) if losses > 0 else 1.0
    return float(low), float(high)
