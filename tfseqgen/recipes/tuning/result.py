"""What `tune` returns."""

import dataclasses
from collections.abc import Collection
from typing import Any

import tabulate

from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.job import Saved
from tfseqgen.recipes.tuning.reward_curve import RewardCurve
from tfseqgen.results.agreement import Agreement
from tfseqgen.results.report import Opening, write_page
from tfseqgen.results.result import Result
from tfseqgen.results.verdict import Verdict
from tfseqgen.scoring.model_verdict import title_of
from tfseqgen.scoring.models import CHANGED_MOST
from tfseqgen.storage import PathLike

_SMALLEST_P = 0.001  # No p is 0, as rounding would have it.


@dataclasses.dataclass(frozen=True, kw_only=True)
class TuneResult:
    """What `tune` returns. `print` gives the command's summary, and `to_dict` its JSON.

    Attributes:
        model: the model, with the weights that were kept.
        original: a frozen copy of the starting model.
        history: each log's value in every epoch.
        kept_epoch: the epoch whose weights those are, counted from 1. The starting weights are 0.
        comparison: the scores of "before" and "after", as `evaluation.compare_models` gives it.
            "after" is of the run's best weights, even if the starting ones were then kept. An
            interrupted run has none.
        is_held_out: whether that was on texts that it did not train on.
        agreement: the agreement with held-out ratings, if it learned from ratings.
        alarms: the messages of the alarms that were raised, by name.
        has_collapsed: whether one of them ended the run, with its last healthy weights.
        interrupted: whether Ctrl-C ended the run.
        saved: the paths of the `model` and the `export`, where they were written.
        curve: the reward against the KL, beside best-of-n, if a `report` was asked for.
        warnings: the messages of the run's warnings.
        settings: the settings that were given, as text.
        details: whether `print` gives every score, and some outputs.
    """

    model: Generator
    original: Generator
    history: dict[str, list[float]] = dataclasses.field(repr=False)
    kept_epoch: int
    comparison: Result | None = dataclasses.field(repr=False)
    is_held_out: bool
    agreement: Agreement | None
    alarms: dict[str, str]
    has_collapsed: bool
    interrupted: bool
    saved: Saved
    curve: RewardCurve | None = dataclasses.field(repr=False)
    warnings: list[str]
    settings: dict[str, str]
    details: bool

    @property
    def verdict(self) -> Verdict | None:
        """Whether the run has beaten the starting model. An interrupted run has no verdict."""
        return self.comparison.verdict if self.comparison else None

    def to_dict(self) -> dict[str, Any]:
        after = self.comparison.systems["after"] if self.comparison else {}
        return {
            "verdict": self.verdict and vars(self.verdict),
            "model": self.saved.model,
            "export": self.saved.export,
            "kept_epoch": self.kept_epoch,
            **self.values(),
            "p_values": {metric: score.p_value for metric, score in after.items()},
            "interrupted": self.interrupted,
            "alarms": self.alarms,
            "agreement": self.agreement and vars(self.agreement),
            "curve": self.curve and self.curve.to_dict(),
        }

    def values(self) -> dict[str, dict[str, float]]:
        """Return each metric's value for "before", "after" and any control."""
        if self.comparison is None:
            return {}
        columns = {**self.comparison.systems, **self.comparison.controls}
        return {
            name: {metric: score.value for metric, score in scores.items()}
            for name, scores in columns.items()
        }

    def __str__(self) -> str:
        closing = f"{self._kept()} {self.saved.message}".strip()
        if self.comparison is None:
            return f"Interrupted, so there is no verdict.\n{closing}"
        lines = [str(self.verdict), self._table(self.comparison)]
        if not self.details:
            return "\n".join([*lines, *self._agreement(), closing])
        lines += [*self.comparison.notes, ""]
        lines += [f"{example}\n" for example in self.comparison.examples["Outputs"]]
        return "\n".join([*lines, *self._findings(), closing])

    def write_report(self, path: PathLike) -> None:
        """Write one HTML page: the verdict, any curve, the scores, and what changed most."""
        if self.comparison is None:
            raise InputError("the run was interrupted, so it has no comparison to report")
        opening = Opening(
            "Fine-tuning",
            warnings=list(dict.fromkeys([*self.alarms.values(), *self.warnings])),
            findings=[self._kept(), *self._findings()],
            plots={} if self.curve is None else {"the reward against the KL": self.curve.plot()},
            scores_heading=f"Before and after, on {self._compared(self.comparison)}",
        )
        examples = {x: y for x, y in self.comparison.examples.items() if x == CHANGED_MOST}
        notes = self.comparison.notes + ([] if examples else ["No output has changed."])
        shown = dataclasses.replace(
            self.comparison, examples=examples, notes=notes, settings=self.settings
        )
        write_page(opening, shown, path)

    def _kept(self) -> str:
        epochs = len(self.history["loss"])
        if self.kept_epoch == 0:
            return f"Kept the starting weights, and none of the {epochs} epochs."
        if self.has_collapsed:
            return f"Kept the last healthy weights, from before the collapse in epoch {epochs}."
        return f"Kept epoch {self.kept_epoch} of {epochs}."

    def _agreement(self) -> list[str]:
        return [f"Agreement with the ratings: {self.agreement}."] if self.agreement else []

    def _findings(self) -> list[str]:
        return self._agreement() + ([] if self.curve is None else [str(self.curve)])

    def _compared(self, comparison: Result) -> str:
        part = "held-out" if self.is_held_out else "training"
        return f"{comparison.settings['lines']} {part} lines"

    def _table(self, comparison: Result) -> str:
        columns, after = self.values(), comparison.systems["after"]
        if not self.details:
            columns = {name: columns[name] for name in comparison.systems}
        rows = []
        for metric in after if self.details else _main_metrics(after, str(self.verdict)):
            p_value = after[metric].p_value
            p_value = None if p_value is None else max(p_value, _SMALLEST_P)
            rows.append([title_of(metric), *(x.get(metric) for x in columns.values()), p_value])
        headers = [self._compared(comparison), *columns, "p of the change"]
        if self.kept_epoch == 0 and columns["after"] != columns["before"]:
            headers[2] = "after (not kept)"
        return tabulate.tabulate(rows, headers, floatfmt=".3f")


def _main_metrics(metrics: Collection[str], verdict: str) -> list[str]:
    """Return the rewards, what the verdict names, and the signs of what tuning has cost."""
    way = "greedy" if "greedy_words" in metrics else "sampled"
    main = ("greedy_reward", "sampled_reward", f"{way}_judge_", f"{way}_words", f"{way}_chrf")
    return [x for x in metrics if x.startswith((*main, "perplexity")) or title_of(x) in verdict]
