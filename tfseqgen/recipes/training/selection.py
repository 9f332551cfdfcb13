"""Which weights a run of `train` ends with: its best epoch's, or the average of its last ones."""

from typing import Any

import keras
import numpy as np

from tfseqgen.engine.keep_best import KeepBest, assign_trained, generator_metric, trained_values
from tfseqgen.errors import SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.corpus import Corpus
from tfseqgen.recipes.training.settings import TrainSettings
from tfseqgen.scoring.options import (
    ENCODER_METRICS,
    LANGUAGE_MODEL_METRICS,
    LOWER_IS_BETTER,
    PAIRED_METRICS,
)
from tfseqgen.scoring.validation import GeneratedScores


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


class Selection:
    """The choice of a run's final weights. The constructor checks that the corpus allows it.

    Attributes:
        scorers: callbacks that add to the logs, and so come before all others.
        choosers: callbacks that go by the logs.
    """

    def __init__(self, corpus: Corpus, settings: TrainSettings) -> None:
        self._held_out = corpus.validation_data
        if self._held_out is None:
            settings.refuse(
                ["validate_by", "patience", "average"],
                "needs texts to judge by, and there are too few to hold any out: "
                "give validation data",
            )
        metric = settings.validate_by or generator_metric(has_sources=corpus.has_sources)
        self.monitor = f"val_{metric}"
        self._mode = "min" if metric in ("loss", *LOWER_IS_BETTER) else "max"
        self.scorers = []
        models = _scoring_model(metric, settings.validate_with)
        if metric not in ("accuracy", "loss"):
            if metric in PAIRED_METRICS and not corpus.has_sources:
                raise SettingError(f"`validate_by` {metric} needs sources as well as targets")
            sources = corpus.held_out[0] if corpus.has_sources else None
            self.scorers.append(GeneratedScores(sources, corpus.held_out[-1], metric, **models))

        self.best = KeepBest(self.monitor, mode=self._mode)
        self.choosers: list[Any] = [self.best] if self._held_out else []
        if settings.patience is not None:
            patience = settings.patience
            self.choosers.append(
                keras.callbacks.EarlyStopping(self.monitor, mode=self._mode, patience=patience)
            )
        self._last = LastWeights(settings.average or 1)
        if self._last.count > 1:
            self.choosers.append(self._last)

    def try_average(self, model: Generator) -> dict[str, Any] | None:
        """Give the model its last epochs' average if that is better, and return its scores."""
        if len(self._last.epochs) < 2 or self._held_out is None:
            return None
        best = trained_values(model)
        assign_trained(
            model, [np.mean(values, axis=0) for values in zip(*self._last.epochs, strict=True)]
        )
        scores = model.evaluate(*self._held_out, return_dict=True)
        for scorer in self.scorers:
            scores |= scorer.measure(model)
        logs = {f"val_{name}": value for name, value in scores.items()}
        gain = logs[self.monitor] - self.best.best
        is_better = gain < 0 if self._mode == "min" else gain > 0
        if not is_better:
            assign_trained(model, best)
        return {"epochs": len(self._last.epochs), "kept": bool(is_better), "logs": logs}


def _scoring_model(metric: str, model: Any) -> dict[str, Any]:
    """Return the model that a metric needs, as a keyword argument of `GeneratedScores`."""
    if metric not in (*ENCODER_METRICS, *LANGUAGE_MODEL_METRICS):
        if model is not None:
            raise SettingError(f"`validate_with` has no use with `validate_by` {metric}")
        return {}
    if model is None:
        kind = "an encoder" if metric in ENCODER_METRICS else "a language model"
        raise SettingError(f"`validate_by` {metric} needs {kind}: name it with `validate_with`")
    return {"encoder" if metric in ENCODER_METRICS else "language_model": model}
