"""What `tune` returns."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import tabulate

from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.job import Saved
from tfseqgen.recipes.tuning.reward_curve import RewardCurve
from tfseqgen.results.agreement import Agreement
from tfseqgen.results.report import Opening, write_page
from tfseqgen.results.result import Result
from tfseqgen.scoring.models import CHANGED_MOST
from tfseqgen.storage import PathLike

_SMALLEST_P = 0.001  # No p is 0, as rounding would have it.


@dataclasses.dataclass(frozen=True)
class TuneResult:
    """What `tune` returns. `print` gives the command's table, and `to_dict` its JSON.

    Attributes:
        model: the fine-tuned model.
        original: a frozen copy of the starting model.
        history: each log's value in every epoch.
        comparison: the scores of "before" and "after", as `evaluation.compare_models` gives it.
        is_held_out: whether that was on texts that it did not train on.
        agreement: the agreement with held-out ratings, if it learned from ratings.
        alarms: the messages of the alarms that were raised, by name.
        interrupted: whether Ctrl-C ended the training.
        saved: the paths of the `model` and the `export`, where they were written.
        curve: the reward against the KL, beside best-of-n, if a `report` was asked for.
        warnings: the messages of the run's warnings.
        settings: the settings that were given, as text.
    """

    model: Generator
    original: Generator
    history: dict[str, list[float]] = dataclasses.field(repr=False)
    comparison: Result = dataclasses.field(repr=False)
    is_held_out: bool
    agreement: Agreement | None
    alarms: dict[str, str]
    interrupted: bool
    saved: Saved
    curve: RewardCurve | None = dataclasses.field(default=None, repr=False)
    warnings: list[str] = dataclasses.field(default_factory=list)
    settings: dict[str, str] = dataclasses.field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        after = self.comparison.systems["after"]
        return {
            "model": self.saved.model,
            "export": self.saved.export,
            **self.values(),
            "p_values": {metric: score.p_value for metric, score in after.items()},
            "interrupted": self.interrupted,
            "alarms": self.alarms,
            "agreement": self.agreement and vars(self.agreement),
            "curve": self.curve and self.curve.to_dict(),
        }

    def values(self) -> dict[str, dict[str, float]]:
        """Return each metric's value for "before", "after" and any control."""
        columns = {**self.comparison.systems, **self.comparison.controls}
        return {
            name: {metric: score.value for metric, score in scores.items()}
            for name, scores in columns.items()
        }

    def __str__(self) -> str:
        lines = [self._table(), *self.comparison.notes, ""]
        lines += [f"{example}\n" for example in self.comparison.examples["Outputs"]]
        return "\n".join([*lines, *self._findings(), self.saved.message]).rstrip()

    def write_report(self, path: PathLike) -> None:
        """Write one HTML page: any curve, the scores, and the outputs that changed most."""
        opening = Opening(
            "Fine-tuning",
            warnings=list(dict.fromkeys([*self.alarms.values(), *self.warnings])),
            findings=list(self._findings()),
            plots={} if self.curve is None else {"the reward against the KL": self.curve.plot()},
            scores_heading=f"Before and after, on {self._compared()}",
        )
        examples = {x: y for x, y in self.comparison.examples.items() if x == CHANGED_MOST}
        notes = self.comparison.notes + ([] if examples else ["No output has changed."])
        shown = dataclasses.replace(
            self.comparison, examples=examples, notes=notes, settings=self.settings
        )
        write_page(opening, shown, path)

    def _findings(self) -> Iterator[str]:
        if self.agreement:
            yield f"Agreement with the ratings: {self.agreement}."
        if self.curve is not None:
            yield str(self.curve)

    def _compared(self) -> str:
        part = "held-out" if self.is_held_out else "training"
        return f"{self.comparison.settings['lines']} {part} lines"

    def _table(self) -> str:
        columns = self.values()
        rows = []
        for metric, score in self.comparison.systems["after"].items():
            measure, is_judge, judge = metric.partition("_judge_")
            label = measure.replace("_", " ", 1).replace("_", "-")
            label += f" judge {judge}" if is_judge else ""
            p_value = None if score.p_value is None else max(score.p_value, _SMALLEST_P)
            rows.append([label, *(column.get(metric) for column in columns.values()), p_value])
        headers = [self._compared(), *columns, "p of the change"]
        return tabulate.tabulate(rows, headers, floatfmt=".3f")


def closing_warnings(
    before: dict[str, float], after: dict[str, float], max_length: int
) -> Iterator[str]:
    """Yield a warning for each thing that the closing table shows to be amiss.

    >>> next(closing_warnings({"greedy_words": 5}, {"greedy_words": 60}, 64))[:38]
    'greedy outputs now run on for 60 words'
    >>> [*closing_warnings({"greedy_words": 5}, {"greedy_words": 12}, 64)]
    []
    """
    if "sampled_reward" in after and after["sampled_reward"] <= before["sampled_reward"]:
        yield "the reward did not rise: train for longer, or try a lower learning rate"
    if after.get("greedy_words", 0) > max(2 * before.get("greedy_words", 0), max_length / 2):
        yield (
            f"greedy outputs now run on for {after['greedy_words']:.0f} words, and may be loops: "
            "lower the KL target or the learning rate, or add a likelihood weight"
        )
