"""The callback that ends a run with its best weights."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np

from tfseqgen.engine.logs import is_higher_better
from tfseqgen.errors import InputError, require_choice

_ACCURACY_NOISE = 0.005


class KeepBest(keras.callbacks.Callback):
    """Ends a run with the weights of its best epoch. `best` and `best_epoch` say which that was.

    For a model that has been trained before, the starting weights are a candidate too, as epoch 0.
    An epoch must beat them on the validation data.

    Args:
        monitor: the log to go by. By default it is `val_reward` if there is a reward,
            `val_accuracy` for a generator that learns from pairs, and otherwise `val_loss`.
        mode: "min" or "max". By default it follows the log, and is "min" for a log of your own.
        guards: further logs, in which an epoch must be no worse than the starting weights. With the
            default `val_accuracy`, that is `val_loss`, which shows overfitting on far fewer texts.
            A later epoch with a lower loss also wins if it is under half a point behind.

    Attributes:
        start_logs: the validation logs of the starting weights, if they are a candidate.
    """

    def __init__(
        self, monitor: str | None = None, *, mode: str | None = None, guards: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.monitor = self._given_monitor = monitor
        self.mode = None if mode is None else require_choice("mode", mode, ("min", "max"))
        self.guards = [guards] if isinstance(guards, str) else list(guards)
        self.needs_start = False
        self._has_sources = False
        self.best_epoch: int | None = None
        self.start_logs: dict[str, float] = {}
        self._best_logs: dict[str, float] = {}
        self._weights: list[np.ndarray] = []

    @property
    def best(self) -> float:
        """The best value of the monitored log so far."""
        return self._best_logs.get(self.monitor or "", self._sign * math.inf)

    def set_inputs(self, inputs: Sequence[str]) -> None:
        """Take the sources of the training data from `fit`. Plain texts have none."""
        self._has_sources = len(inputs) > 0

    def get_state(self) -> dict[str, Any]:
        """Return the best epoch with its logs and weights, for a checkpoint."""
        return {
            "best_epoch": self.best_epoch,
            "best_logs": self._best_logs,
            "weights": self._weights,
        }

    def set_state(self, state: dict[str, Any]) -> None:
        """Go on from what `get_state` returned."""
        self.best_epoch, self._best_logs = state["best_epoch"], state["best_logs"]
        self._weights = state["weights"]
        self._choose_monitor(self._best_logs)

    def on_train_begin(self, logs: Any = None) -> None:
        self.best_epoch, self.start_logs, self._best_logs, self._weights = None, {}, {}, []
        backbone = getattr(getattr(self.model, "model", self.model), "backbone", None)
        self.needs_start = getattr(backbone, "is_trained", False)

    def on_start_validated(self, logs: dict[str, float]) -> None:
        """Take the starting weights as the best so far."""
        monitor = self._choose_monitor(logs)
        if self.needs_start and math.isfinite(logs.get(monitor, math.nan)):
            self.start_logs = dict(logs)
            self._keep(0, logs)

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.prefers(logs):
            self._keep(epoch + 1, logs)

    def prefers(self, logs: Mapping[str, float]) -> bool:
        """Return whether weights with these logs would take the place of the best so far."""
        monitor = self._choose_monitor(logs)
        if monitor not in logs or not self._beats_start(logs):
            return False
        shortfall = self._sign * (logs[monitor] - self.best)
        if monitor == "val_accuracy" and "val_loss" in self._guards() and self._best_logs:
            is_close = shortfall <= _ACCURACY_NOISE
            return shortfall <= 0 or (is_close and logs["val_loss"] < self._best_logs["val_loss"])
        return shortfall <= 0

    def on_train_end(self, logs: Any = None) -> None:
        if self.best_epoch is not None:
            assign_trained(self.model, self._weights)
        elif logs and (monitor := self._choose_monitor(logs)) not in logs:
            raise InputError(f"KeepBest never saw {monitor}; the logs are {', '.join(logs)}")

    def _keep(self, epoch: int, logs: Mapping[str, float]) -> None:
        self.best_epoch, self._best_logs = epoch, dict(logs)
        self._weights = trained_values(self.model)

    def _beats_start(self, logs: Mapping[str, float]) -> bool:
        """Return whether the monitor or a guard is better than at the start, and none is worse."""
        if not self.start_logs:
            return True
        guards = self._guards()
        if unknown := [name for name in guards if name not in self.start_logs]:
            known = ", ".join(self.start_logs)
            raise InputError(f"KeepBest never saw {unknown[0]} at the start; the logs were {known}")
        signs = {name: self._sign_of(name) for name in guards} | {self.monitor or "": self._sign}
        gains = [sign * (self.start_logs[name] - logs[name]) for name, sign in signs.items()]
        return all(gain >= 0 for gain in gains) and any(gain > 0 for gain in gains)

    def _guards(self) -> list[str]:
        is_by_default = self._given_monitor is None and self.monitor == "val_accuracy"
        return [*self.guards, "val_loss"] if is_by_default else self.guards

    @property
    def _sign(self) -> int:
        if self.mode is not None:
            return -1 if self.mode == "max" else 1
        return self._sign_of(self.monitor or "")

    def _sign_of(self, log: str) -> int:
        metrics = [] if self.model is None else self.model.metrics
        return -1 if is_higher_better(log, metrics) else 1

    def _choose_monitor(self, logs: Mapping[str, float]) -> str:
        if self._given_monitor is not None:
            self.monitor = self._given_monitor
        elif not any(name.startswith("val_") for name in logs):  # An epoch with no validation.
            self.monitor = self.monitor or "val_loss"
        elif self.mode == "min":
            self.monitor = "val_loss"
        elif "val_reward" in logs:
            self.monitor = "val_reward"
        elif {"val_accuracy", "val_perplexity"} <= logs.keys():
            self.monitor = f"val_{generator_metric(has_sources=self._has_sources)}"
        else:
            self.monitor = "val_loss"
        return self.monitor


def generator_metric(*, has_sources: bool) -> str:
    """Return the metric that best judges a generator's training by likelihood."""
    # A translator's outputs go on improving long after its perplexity has turned upwards.
    return "accuracy" if has_sources else "loss"


def trained_values(model: keras.Model) -> list[np.ndarray]:
    """Return a copy of the model's trainable weights."""
    return [np.asarray(weight.numpy()) for weight in model.trainable_weights]


def weight_sums(model: keras.Model) -> list[float]:
    """Return the sum of each trainable weight, which tells cheaply whether it has changed."""
    return [float(keras.ops.sum(weight)) for weight in model.trainable_weights]


def assign_trained(model: keras.Model, values: list[np.ndarray]) -> None:
    """Give the model the weights that `trained_values` returned."""
    for weight, value in zip(model.trainable_weights, values, strict=True):
        weight.assign(value)
