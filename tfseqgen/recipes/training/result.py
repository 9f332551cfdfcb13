"""What `train` returns."""

import dataclasses
from typing import Any

import tabulate

from tfseqgen.data.corpus_report import CorpusReport
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.job import Saved
from tfseqgen.results.verdict import Verdict
from tfseqgen.scoring.metric_names import METRICS, Metric

# By the data ("new" or "old"), and then by the metric.
Scores = dict[str, dict[str, float]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainResult:
    """What `train` returns. `print` gives the command's summary, and `to_dict` its JSON.

    Attributes:
        model: the model, with the weights that were kept.
        verdict: whether it beats the starting model or, if it is new, a trivial baseline. An
            interrupted run has none.
        history: each log's value in every epoch.
        kept_epoch: the best on the held-out texts, counted from 1. The starting weights are 0.
        logs: those of the weights that were kept.
        interrupted: whether Ctrl-C ended the training.
        saved: the paths of the `model` and the `export`, where they were written.
        corpus: the counts of duplicates and other faults in the texts.
        average: with `average`: its number of `epochs`, its `logs`, and whether it was `kept`.
        before, after: with `start_from`: scores by the data, "new" or "old", and by the metric.
            `after` is of the run's best weights, even if the starting ones were then kept.
        metric: the score of generated text that chose the epoch, if one did.
    """

    model: Generator
    verdict: Verdict | None
    history: dict[str, list[float]] = dataclasses.field(repr=False)
    kept_epoch: int
    logs: dict[str, float]
    interrupted: bool
    saved: Saved
    corpus: CorpusReport
    average: dict[str, Any] | None
    before: Scores
    after: Scores
    metric: Metric | None = dataclasses.field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        optional = {"average": self.average, "before": self.before, "after": self.after}
        return {
            "verdict": self.verdict and vars(self.verdict),
            "model": self.saved.model,
            "export": self.saved.export,
            "epochs": len(self.history["loss"]),
            "kept_epoch": self.kept_epoch,
            "interrupted": self.interrupted,
            **self.logs,
            "corpus": self.corpus.to_dict(),
            **{name: value for name, value in optional.items() if value},
        }

    def __str__(self) -> str:
        opening = self.verdict or "Interrupted, so there is no verdict."
        table = [self._table()] if self.after else []
        return "\n".join([str(opening), *table, f"{self._kept()}. {self.saved.message}".strip()])

    def _kept(self) -> str:
        logs, epochs = self.logs, len(self.history["loss"])
        summary = f"Kept epoch {self.kept_epoch} of {epochs}"
        if self.kept_epoch == 0:
            summary = f"Kept the starting weights, and none of the {epochs} epochs"
        elif self.average and self.average["kept"]:
            summary = f"Kept the average of the last {self.average['epochs']} of {epochs} epochs"
        elif self.average:
            summary += f", which beat the average of the last {self.average['epochs']}"
        if "val_loss" in logs:
            summary += f". Validation perplexity {logs['val_perplexity']:.2f}"
            summary += f", next-token accuracy {logs['val_accuracy']:.1%}"
        if self.metric and (name := f"val_{self.metric.log_name}") in logs:
            summary += f", {self.metric.title} {_rounded(logs[name], self.metric)}"
        return summary

    def _table(self) -> str:
        metrics = METRICS | ({self.metric.log_name: self.metric} if self.metric else {})
        rows = []
        for data, scores in self.after.items():
            for name, value in scores.items():
                metric = metrics.get(name)
                values = [_rounded(x, metric) for x in (self.before[data][name], value)]
                rows.append([f"{metric.title if metric else name}, {data} data", *values])
        is_dropped = self.kept_epoch == 0 and self.after != self.before
        headers = ["", "before", "after (not kept)" if is_dropped else "after"]
        return tabulate.tabulate(
            rows, headers, disable_numparse=True, colalign=("left", "right", "right")
        )


def _rounded(value: float, metric: Metric | None) -> str:
    if metric and metric.family == "json":
        return f"{value:.1%}"
    return f"{value:.1f}" if metric and metric.family == "overlap" else f"{value:.3f}"
