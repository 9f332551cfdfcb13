"""What every evaluation returns."""

import dataclasses
from typing import Any

import numpy as np
import tabulate

from tfseqgen.data.display import harmless
from tfseqgen.results.score import Score
from tfseqgen.results.verdict import Verdict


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
        verdict: what the main metric shows, if the evaluation has one.
        background: notes on the method, which do not change what a score means.
        headline: the few metrics that matter most, each with the baselines to show beside it.
        is_brief: whether `print` keeps to the verdict, the `headline` and the `notes`.
    """

    systems: dict[str, dict[str, Score]]
    controls: dict[str, dict[str, Score]]
    settings: dict[str, Any]
    notes: list[str]
    examples: dict[str, list[Example]] = dataclasses.field(repr=False)
    verdict: Verdict | None = None
    background: list[str] = dataclasses.field(default_factory=list)
    headline: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    is_brief: bool = False

    @property
    def metrics(self) -> list[str]:
        """The names of all the metrics that any system has."""
        return list(dict.fromkeys(name for scores in self.systems.values() for name in scores))

    def __getitem__(self, metric: str) -> Score:
        return next(iter(self.systems.values()))[metric]

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the examples, ready for `json.dumps`."""
        plain = dataclasses.asdict(dataclasses.replace(self, examples={}))
        del plain["examples"], plain["headline"], plain["is_brief"]
        plain["notes"] += plain.pop("background")
        if self.verdict is None:
            del plain["verdict"]
        return plain

    def __str__(self) -> str:
        # A block for each metric stays narrow however many systems there are.
        rows = []
        everything = {metric: list(self.controls) for metric in self.metrics}
        for metric, baselines in (self.headline if self.is_brief else everything).items():
            columns = list(self.systems.items())
            columns += [(f"baseline: {name}", self.controls[name]) for name in baselines]
            heading = metric
            for name, scores in columns:
                if metric in scores:
                    rows.append([heading, str(name), str(scores[metric])])
                    heading = ""
        headers = ["metric", "", "score [95% confidence interval]"]
        lines = [] if self.verdict is None else [str(self.verdict), ""]
        lines += [tabulate.tabulate(rows, headers, disable_numparse=True), ""]
        if self.is_brief:
            lines += [f"note: {note}" for note in self.notes]
            return "\n".join([*lines, "--details shows every score, baseline and setting."])
        lines += [f"{name.replace('_', ' ')}: {value}" for name, value in self.settings.items()]
        return "\n".join(lines + [f"note: {note}" for note in self.notes + self.background])
