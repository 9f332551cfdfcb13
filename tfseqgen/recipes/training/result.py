"""What `train` returns, with the scores of a model before and after it is trained further."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tabulate

from tfseqgen.data.corpus_report import CorpusReport
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.corpus import Sides
from tfseqgen.recipes.job import Saved
from tfseqgen.scoring.options import OVERLAP_METRICS, VALIDATION_METRICS
from tfseqgen.scoring.validation import GeneratedScores

# By the data ("new" or "old"), and then by the metric.
Scores = dict[str, dict[str, float]]
METRIC_NAMES = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "rouge": "ROUGE-L",
    "rouge1": "ROUGE-1",
    "rouge2": "ROUGE-2",
    "bertscore": "BERTScore",
    "similarity": "similarity",
    "frechet": "Fréchet distance",
    "density": "density",
    "coverage": "coverage",
    "mauve": "MAUVE",
    "output_perplexity": "the outputs' perplexity",
    "accuracy": "next-token accuracy",
    "loss": "loss",
}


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
        return f"{self._table()}\n{summary}" if self.after else summary

    def _table(self) -> str:
        rows = [
            [f"{METRIC_NAMES[metric]}, {data} data", self.before[data][metric], value]
            for data, scores in self.after.items()
            for metric, value in scores.items()
            if metric in self.before[data]
        ]
        return tabulate.tabulate(rows, ["", "before", "after"], floatfmt=".1f")


def measure(model: Generator, data: Mapping[str, Sides], metric: str | None) -> Scores:
    """Score a model on each set of texts. Perplexity is left out, since new words change it."""
    scores = {}
    for name, sides in data.items():
        if len(sides) == 2 and model.is_conditional:
            metrics = ["bleu", "chrf", *([metric] if metric and "rouge" in metric else [])]
            scores[name] = GeneratedScores(sides[0], sides[1], metrics).measure(model)
        else:
            if not model.compiled:
                model.compile()
            texts = sides if model.is_conditional else sides[-1:]
            scores[name] = {"accuracy": 100 * model.evaluate(*texts, return_dict=True)["accuracy"]}
    return scores
