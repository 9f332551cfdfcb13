import math
from typing import Any

import keras
import numpy as np

from tfseqgen.errors import InputError, require_choice


class KeepBest(keras.callbacks.Callback):
    """Ends a run with the weights of its best epoch. `best` and `best_epoch` say which that was.

    Args:
        monitor: the log to go by.
        mode: "min" or "max".
    """

    def __init__(self, monitor: str = "val_loss", *, mode: str = "min") -> None:
        super().__init__()
        self.monitor = monitor
        self._sign = 1 if require_choice("mode", mode, ("min", "max")) == "min" else -1
        self._forget()

    def on_train_begin(self, logs: Any = None) -> None:
        self._forget()

    def _forget(self) -> None:
        self.best = self._sign * math.inf
        self.best_epoch: int | None = None
        self._weights: list[np.ndarray] = []

    def get_state(self) -> dict[str, Any]:
        return {"best": self.best, "best_epoch": self.best_epoch, "weights": self._weights}

    def set_state(self, state: dict[str, Any]) -> None:
        self.best, self.best_epoch = state["best"], state["best_epoch"]
        self._weights = state["weights"]

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.monitor in logs and self._sign * logs[self.monitor] <= self._sign * self.best:
            self.best, self.best_epoch = logs[self.monitor], epoch + 1
            self._weights = trained_values(self.model)

    def on_train_end(self, logs: Any = None) -> None:
        if self.best_epoch is not None:
            assign_trained(self.model, self._weights)
        elif logs and self.monitor not in logs:
            raise InputError(f"KeepBest never saw {self.monitor}; the logs are {', '.join(logs)}")


def trained_values(model: keras.Model) -> list[np.ndarray]:
    return [np.asarray(weight.numpy()) for weight in model.trainable_weights]


def assign_trained(model: keras.Model, values: list[np.ndarray]) -> None:
    for weight, value in zip(model.trainable_weights, values, strict=True):
        weight.assign(value)
