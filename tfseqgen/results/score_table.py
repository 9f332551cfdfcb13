"""A result's scores as the rows and columns that a report shows."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfseqgen.results.labels import Label
from tfseqgen.results.result import Result
from tfseqgen.results.score import Score, p_text


class Column(NamedTuple):
    name: str
    is_baseline: bool = False


class Cell(NamedTuple):
    """A value, and the lines of small print under it."""

    value: str
    notes: Sequence[str] = ()

    @classmethod
    def of(cls, score: Score | None, label: Label) -> "Cell":
        if score is None:
            return cls("")
        notes = []
        if score.low is not None and score.high is not None:
            notes.append(f"{label.spell(score.low)} to {label.spell(score.high)}")
        if score.p_value is not None:
            notes.append(p_text(score.p_value))
        return cls(label.spell(score.value), notes)


class Row(NamedTuple):
    label: Label
    cells: Sequence[Cell]


@dataclasses.dataclass(frozen=True)
class ScoreTable:
    """Metrics down, and systems and baselines across.

    Attributes:
        key: says what the small print in the cells is.
    """

    columns: Sequence[Column]
    rows: Sequence[Row]
    key: str

    @classmethod
    def of(cls, result: Result, shown: Mapping[str, Sequence[str]] | None = None) -> "ScoreTable":
        """Return the table of some metrics, each with its baselines, or by default of all."""
        shown = shown or dict.fromkeys(result.metrics, tuple(result.controls))
        baselines = list(dict.fromkeys(name for names in shown.values() for name in names))
        columns = [*result.systems.values(), *(result.controls[name] for name in baselines)]
        rows = []
        for metric in shown:
            label = result.label_of(metric)
            rows.append(Row(label, [Cell.of(scores.get(metric), label) for scores in columns]))
        scores = [x[metric] for x in columns for metric in shown if metric in x]
        key = []
        if any(score.low is not None for score in scores):
            key.append("The range under a score is its 95% confidence interval.")
        if any(score.p_value is not None for score in scores):
            first = next(iter(result.systems))
            key.append(f"A p over 0.05 means that the difference from “{first}” may be chance.")
        names = [*map(Column, result.systems), *(Column(x, is_baseline=True) for x in baselines)]
        return cls(names, rows, " ".join(key))
