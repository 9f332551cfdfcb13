"""Which weights a run of `train` ends with: its best epoch's, or the average of its last ones."""

from typing import Any

import keras
import numpy as np

from tfseqgen.data.examples import Examples
from tfseqgen.data.tables.records import as_columns
from tfseqgen.engine.keep_best import KeepBest, assign_trained, generator_metric, trained_values
from tfseqgen.errors import SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.corpus import Corpus, sides_of
from tfseqgen.recipes.training.settings import TrainSettings
from tfseqgen.scoring.metric_names import Metric, metric_for
from tfseqgen.scoring.validation import GeneratedScores

_RISING_EPOCHS = 5


class LastWeights(keras.callbacks.Callback):
    """Keeps the trained weights of the last `count` epochs."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count
        self.epochs: list[list[np.ndarray]] = []

    def get_state(self) -> dict[str, Any]:
        return {"epochs": self.epochs}

    def set_state(self, state: dict[str, Any]) -> None:
        self.epochs = state["epochs"]

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.epochs = [*self.epochs, trained_values(self.model)][-self.count :]


class StopIfOverfitting(keras.callbacks.Callback):
    """Ends a run that has not beaten its start, and whose held-out loss only rises above it."""

    def __init__(self, best: KeepBest) -> None:
        super().__init__()
        self._best = best

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self._best.best_epoch != 0:
            return
        losses = [*self.model.history.history.get("val_loss", []), logs["val_loss"]]
        recent = [self._best.start_logs["val_loss"], *losses[-_RISING_EPOCHS:]]
        if len(recent) > _RISING_EPOCHS and np.all(np.diff(recent) > 0):
            self.model.stop_training = True


class Selection:
    """The choice of a run's final weights. The constructor checks that the corpus allows it.

    Attributes:
        metric: the score of generated text that the user chose, if any.
        scorers: callbacks that add to the logs, and so come before all others.
        choosers: callbacks that go by the logs.
    """

    def __init__(self, corpus: Corpus, settings: TrainSettings, metric: Metric | None) -> None:
        self._choosing = corpus.choosing
        if self._choosing is None:
            settings.refuse(
                ["validate_by", "patience", "average"],
                "needs texts to judge by, and none could be held out: give validation data",
            )
        self.metric = metric
        self.name = settings.validate_by or generator_metric(has_sources=corpus.has_sources)
        is_higher_better: bool | None = self.name == "accuracy"
        if metric is not None:
            self.name, is_higher_better = metric.log_name, metric.higher_is_better
        self._models = _scoring_model(self.name, metric, settings.validate_with)
        self.scorers = []
        if metric is not None and self._choosing is not None:
            self.scorers.append(self.scorer(self._choosing, [metric]))

        monitor, mode = f"val_{self.name}", "max" if is_higher_better else "min"
        # Few held-out lines show a fall in accuracy poorly, and a rise in the loss well.
        guards = [] if settings.validate_by or metric else ["val_loss"]
        self.best = KeepBest(monitor, mode=mode, guards=guards)
        self.choosers: list[Any] = [] if self._choosing is None else [self.best]
        if self.choosers and not settings.given(
            "epochs", "minutes", "validate_by", "learning_rate"
        ):
            self.choosers.append(StopIfOverfitting(self.best))
        if settings.patience is not None:
            patience = settings.patience
            self.choosers.append(
                keras.callbacks.EarlyStopping(monitor, mode=mode, patience=patience)
            )
        self._last = LastWeights(settings.average or 1)
        if self._last.count > 1:
            self.choosers.append(self._last)

    def scorer(self, examples: Examples, metrics: list[Any]) -> GeneratedScores:
        """Return what scores a model's outputs for these examples, with the user's judge."""
        *sources, targets = sides_of(examples)
        columns = as_columns(examples.records)
        return GeneratedScores(
            sources[0] if sources else None, targets, metrics, columns=columns, **self._models
        )

    def try_average(self, model: Generator) -> dict[str, Any] | None:
        """Give the model its last epochs' average if that is better, and return its scores."""
        if len(self._last.epochs) < 2 or self._choosing is None:
            return None
        best = trained_values(model)
        assign_trained(
            model, [np.mean(values, axis=0) for values in zip(*self._last.epochs, strict=True)]
        )
        scores = model.evaluate(*sides_of(self._choosing), return_dict=True)
        for scorer in self.scorers:
            scores |= scorer.measure(model)
        logs = {f"val_{name}": value for name, value in scores.items()}
        is_better = self.best.prefers(logs) and logs[f"val_{self.name}"] != self.best.best
        if not is_better:
            assign_trained(model, best)
        return {"epochs": len(self._last.epochs), "kept": bool(is_better), "logs": logs}


def generated_metric(settings: TrainSettings) -> Metric | None:
    """Return the metric that `validate_by` names, unless that is a log of every run."""
    is_a_log = settings.validate_by in (None, "accuracy", "loss")
    return None if is_a_log else metric_for(settings.validate_by)


def _scoring_model(name: str, metric: Metric | None, model: Any) -> dict[str, Any]:
    """Return the model that a metric needs, as a keyword argument of `GeneratedScores`."""
    if metric is None or metric.model_argument is None:
        if model is not None:
            raise SettingError(f"`validate_with` has no use with `validate_by` {name}")
        return {}
    if model is None:
        kind = "an encoder" if metric.model_argument == "encoder" else "a language model"
        raise SettingError(f"`validate_by` {name} needs {kind}: name it with `validate_with`")
    return {metric.model_argument: model}
