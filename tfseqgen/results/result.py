"""What every evaluation returns."""

import dataclasses
from typing import Any

import numpy as np
import tabulate

from tfseqgen.data.display import harmless
from tfseqgen.data.prompts import Chat, transcript
from tfseqgen.results.labels import Label
from tfseqgen.results.score import Score
from tfseqgen.results.verdict import Verdict

_BRIEF_ROWS = 5


@dataclasses.dataclass(frozen=True)
class Example:
    """One sample for a report: named texts, or a small uint8 image and perhaps one `beside` it.

    Attributes:
        texts: any of them may be a conversation, as a `Chat`.
        measure: what the `score` is of, if the sample has one.
    """

    score: float
    texts: dict[str, str] = dataclasses.field(default_factory=dict)
    image: np.ndarray | None = None
    beside: np.ndarray | None = None
    measure: Label | None = None

    def __str__(self) -> str:
        names = [harmless(str(name)) for name in self.texts]
        width, lines = max(map(len, names), default=0), []
        for name, text in zip(names, self.texts.values(), strict=True):
            # A line for each turn, so that a line break within one cannot pass for another.
            turns = [transcript([x]) for x in text.messages] if isinstance(text, Chat) else [text]
            lines.append(f"{name:>{width}}: {harmless(turns[0])}")
            lines += [f"{'':{width}}  {harmless(turn)}" for turn in turns[1:]]
        return "\n".join(lines)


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
            The first is the verdict's.
        is_brief: whether `print` keeps to the verdict, the `headline` and the `notes`.
        labels: the metrics in words, and the scale that each is shown on.
        title: what was evaluated, for a report.
        tables: further counts under their headings, such as the errors by field. A row is a
            dictionary, and the rows that matter most come first.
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
    labels: dict[str, Label] = dataclasses.field(default_factory=dict, repr=False)
    title: str = "Evaluation"
    tables: dict[str, list[dict[str, Any]]] = dataclasses.field(default_factory=dict, repr=False)

    @property
    def metrics(self) -> list[str]:
        """The names of all the metrics that any system has."""
        return list(dict.fromkeys(name for scores in self.systems.values() for name in scores))

    def __getitem__(self, metric: str) -> Score:
        return next(iter(self.systems.values()))[metric]

    def label_of(self, metric: str) -> Label:
        """Return a metric's name in words, and the scale that it is shown on."""
        return self.labels.get(metric) or Label.of_key(metric)

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the examples, ready for `json.dumps`."""
        plain = dataclasses.asdict(dataclasses.replace(self, examples={}))
        for name in ("examples", "headline", "is_brief", "labels", "title"):
            del plain[name]
        plain["notes"] += plain.pop("background")
        for name in ("verdict", "tables"):
            if not plain[name]:
                del plain[name]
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
                    rows.append([heading, str(name), scores[metric].spelled(self.label_of(metric))])
                    heading = ""
        headers = ["metric", "", "score [95% confidence interval]"]
        lines = [] if self.verdict is None else [str(self.verdict), ""]
        lines += [tabulate.tabulate(rows, headers, disable_numparse=True), ""]
        for heading, table in self.tables.items():
            shown = table[:_BRIEF_ROWS] if self.is_brief else table
            cells = [[harmless(str(cell)) for cell in row.values()] for row in shown]
            heading += f" (the first {len(shown)} of {len(table)})" * (len(shown) < len(table))
            lines += [harmless(heading), tabulate.tabulate(cells, list(table[0])), ""]
        if self.is_brief:
            lines += [f"note: {note}" for note in self.notes]
            return "\n".join([*lines, "--details shows every score, baseline and setting."])
        lines += [f"{name.replace('_', ' ')}: {value}" for name, value in self.settings.items()]
        return "\n".join(lines + [f"note: {note}" for note in self.notes + self.background])
