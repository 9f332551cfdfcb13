"""What `train` returns."""

import dataclasses
from typing import Any

from tfseqgen.data.corpus_report import CorpusReport
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.job import Saved
from tfseqgen.recipes.training.comparison import METRIC_NAMES, Scores, comparison_table
from tfseqgen.scoring.options import OVERLAP_METRICS, VALIDATION_METRICS


@dataclasses.dataclass(frozen=True)
class TrainResult:
    """What `train` returns. `print` gives the command's summary, and `to_dict` its JSON.

    Attributes:
        model: the model, with the weights that were kept.
        history: each log's value in every epoch.
        kept_epoch: the best epoch on the held-out texts, counted from 1.
        interrupted: whether Ctrl-C ended the training.
        saved: the paths of the `model` and the `export`, where they were written.
        corpus: the counts of duplicates and other faults in the texts.
        average: with `average`: its number of `epochs`, its `logs`, and whether it was `kept`.
        before, after: with `start_from`: scores by the data, "new" or "old", and by the metric.
    """

    model: Generator
    history: dict[str, list[float]] = dataclasses.field(repr=False)
    kept_epoch: int
    interrupted: bool
    saved: Saved
    corpus: CorpusReport
    average: dict[str, Any] | None
    before: Scores
    after: Scores

    @property
    def logs(self) -> dict[str, float]:
        """The logs of the weights that were kept."""
        logs = {name: values[self.kept_epoch - 1] for name, values in self.history.items()}
        return logs | self.average["logs"] if self.average and self.average["kept"] else logs

    def to_dict(self) -> dict[str, Any]:
        optional = {"average": self.average, "before": self.before, "after": self.after}
        return {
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
        logs, epochs = self.logs, len(self.history["loss"])
        summary = f"Kept epoch {self.kept_epoch} of {epochs}"
        if self.average and self.average["kept"]:
            summary = f"Kept the average of the last {self.average['epochs']} of {epochs} epochs"
        elif self.average:
            summary += f", which beat the average of the last {self.average['epochs']}"
        if "val_loss" in logs:
            summary += f": held-out perplexity {logs['val_perplexity']:.2f}"
            summary += f", next-token accuracy {logs['val_accuracy']:.1%}"
        for metric in VALIDATION_METRICS:
            if f"val_{metric}" in logs:
                digits = 1 if metric in OVERLAP_METRICS else 3
                summary += f", {METRIC_NAMES[metric]} {logs[f'val_{metric}']:.{digits}f}"
        summary = f"{summary}. {self.saved.message}".strip()
        return f"{comparison_table(self.before, self.after)}\n{summary}" if self.after else summary
