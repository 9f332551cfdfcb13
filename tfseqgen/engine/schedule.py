"""The plan of one call to `fit`: when it stops, and its learning rate on the way."""

import time
from typing import Any

import keras

WARM_UP_STEPS = 40
DECAY_SHARE = 0.7


class Schedule(keras.callbacks.Callback):
    """A short warm-up, a level stretch, and a linear decay to zero at the nearer of two limits.

    The rate is scaled only for the length of each step, so other callbacks, and a saved model,
    see and set the peak rate.
    """

    def __init__(self, *, steps: int | None, minutes: float | None, scales_rate: bool) -> None:
        super().__init__()
        self.total_steps, self.scales_rate = steps, scales_rate
        self.seconds = None if minutes is None else 60 * minutes
        self.step = 0
        self.ran_out_of_time = False
        self._start = 0.0
        self._peak_rate: float | None = None

    @property
    def progress(self) -> float:
        by_steps = self.step / self.total_steps if self.total_steps else 0.0
        if self.seconds is None or not self.step:
            return by_steps
        return min(1.0, max(by_steps, (time.monotonic() - self._start) / self.seconds))

    def factor(self) -> float:
        progress = self.progress
        warm_up = (
            WARM_UP_STEPS if self.total_steps is None else min(WARM_UP_STEPS, self.total_steps / 5)
        )
        return min((self.step + 1) / warm_up, 1.0, (1 - progress) / DECAY_SHARE)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self.scales_rate:
            self._peak_rate = float(self.model.optimizer.learning_rate)
            self.model.optimizer.learning_rate = self._peak_rate * self.factor()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.restore_rate()
        if not self.step:
            self._start = time.monotonic()  # The first step builds the graph, which is no training.
        self.step += self.model.steps_per_execution
        if self.seconds is not None and time.monotonic() >= self._start + self.seconds:
            self.model.stop_training = self.ran_out_of_time = True

    def restore_rate(self) -> None:
        if self._peak_rate is not None:
            self.model.optimizer.learning_rate, self._peak_rate = self._peak_rate, None
