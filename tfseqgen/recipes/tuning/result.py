"""What `tune` returns."""

import dataclasses
from typing import Any

import tabulate

from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.job import Saved
from tfseqgen.recipes.tuning.reward_curve import RewardCurve
from tfseqgen.results.agreement import Agreement
from tfseqgen.results.labels import Label
from tfseqgen.results.report import Opening, write_page
from tfseqgen.results.result import Result
from tfseqgen.results.score import Score, p_text
from tfseqgen.results.score_table import Cell, Row, ScoreTable
from tfseqgen.results.verdict import Verdict
from tfseqgen.scoring.model_labels import main_metrics
from tfseqgen.scoring.models import CHANGED_MOST
from tfseqgen.storage import PathLike

_AGREEMENT = Label("agreement with the preferences", "before is chance", is_percent=True)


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
        saved: the paths of the `model`, the `export` and the `reward_model`, if they were written.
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
            "reward_model": self.saved.reward_model,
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
        lines = [str(self.verdict), self._printed_table(self.comparison)]
        if not self.details:
            return "\n".join([*lines, *self._agreement(), closing])
        lines += [*self.comparison.notes, ""]
        lines += [f"{example}\n" for example in self.comparison.examples["Outputs"]]
        lines += self._agreement()
        if curve := self._curve_of_a_gain(self.comparison):
            lines.append(curve.against_best_of_n(self.comparison.label_of("sampled_reward")))
        return "\n".join([*lines, closing])

    def write_report(self, path: PathLike) -> None:
        """Write one HTML page: the verdict, its scores, any curve, and what changed most."""
        if self.comparison is None:
            raise InputError("the run was interrupted, so it has no comparison to report")
        comparison = self.comparison
        changed = comparison.examples.get(CHANGED_MOST)
        shown = dataclasses.replace(
            comparison,
            systems=self._before_and_after(comparison),
            examples={CHANGED_MOST: changed} if changed else comparison.examples,
            settings=self.settings,
            title="Fine-tuning",
        )
        table = ScoreTable.of(shown, dict.fromkeys(self._main_metrics(comparison), ()))
        curve = self._curve_of_a_gain(comparison)
        findings = [self._kept(), *self._agreement()]
        if self.verdict and self.verdict.outcome == "judge_fell":
            findings.append("The model may be exploiting its reward: read the outputs below.")
        if not changed:
            kind = "greedy output" if "greedy_words" in comparison.metrics else "sample"
            findings.append(f"No {kind} has changed.")
        opening = Opening(
            f"Before and after, on {self._compared(comparison)}",
            dataclasses.replace(table, rows=[*self._preference_rows(), *table.rows]),
            curve.plot(comparison.label_of("sampled_reward")) if curve else None,
            warnings=list(dict.fromkeys([*self.alarms.values(), *self.warnings])),
            findings=" ".join(findings),
        )
        write_page(opening, shown, path)

    def _curve_of_a_gain(self, comparison: Result) -> RewardCurve | None:
        """Return the curve, unless the verdict or the table denies that the run has gained.

        It is drawn from other samples than they are, so it may well rise by chance.
        """
        if self.curve is None or self.verdict is None or self.kept_epoch == 0:
            return None
        before, after = (scores["sampled_reward"].value for scores in comparison.systems.values())
        has_gained = after > before and self.verdict.outcome not in ("no_change", "worse")
        return self.curve if has_gained else None

    def _before_and_after(self, comparison: Result) -> dict[str, dict[str, Score]]:
        values = self.values()
        is_dropped = self.kept_epoch == 0 and values["after"] != values["before"]
        names = ("before", "after (not kept)" if is_dropped else "after")
        return dict(zip(names, comparison.systems.values(), strict=True))

    def _main_metrics(self, comparison: Result) -> list[str]:
        labels = {metric: comparison.label_of(metric) for metric in comparison.metrics}
        return main_metrics(labels, str(self.verdict))

    def _preference_rows(self) -> list[Row]:
        """Return the row that DPO's verdict rests on. A comparison of outputs does not have it."""
        if self.agreement is None or _AGREEMENT.title not in str(self.verdict):
            return []
        values = (self.agreement.chance, self.agreement.value)
        return [Row(_AGREEMENT, [Cell(_AGREEMENT.spell(value)) for value in values])]

    def _kept(self) -> str:
        epochs = len(self.history["loss"])
        if self.kept_epoch == 0:
            dropped = "not the one epoch" if epochs == 1 else f"none of the {epochs} epochs"
            return f"Kept the starting weights, and {dropped}."
        if self.has_collapsed:
            return f"Kept the last healthy weights, from before the collapse in epoch {epochs}."
        return f"Kept epoch {self.kept_epoch} of {epochs}."

    def _agreement(self) -> list[str]:
        return [f"Agreement with the ratings: {self.agreement}."] if self.agreement else []

    def _compared(self, comparison: Result) -> str:
        part = "held-out" if self.is_held_out else "training"
        return f"{comparison.settings['lines']} {part} lines"

    def _printed_table(self, comparison: Result) -> str:
        columns = self._before_and_after(comparison) | (comparison.controls if self.details else {})
        rows = [[row.label.title, *(x.value for x in row.cells)] for row in self._preference_rows()]
        for metric in comparison.metrics if self.details else self._main_metrics(comparison):
            label, p_value = (
                comparison.label_of(metric),
                comparison.systems["after"][metric].p_value,
            )
            values = [label.spell(x[metric].value) if metric in x else "" for x in columns.values()]
            rows.append([label.title, *values, "" if p_value is None else p_text(p_value)])
        headers = [self._compared(comparison), *columns, "test of the change"]
        rows = [row + [""] * (len(headers) - len(row)) for row in rows]
        return tabulate.tabulate(rows, headers, disable_numparse=True)
