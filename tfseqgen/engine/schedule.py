"""The plan of one call to `fit`: when it stops, and its learning rate on the way."""

import contextlib
import dataclasses
from collections.abc import Iterator

import keras

WARM_UP_STEPS = 40
DECAY_SHARE = 0.7


@dataclasses.dataclass
class Schedule:
    """A short warm-up, a level stretch, and a linear decay to zero at the nearer of two limits."""

    total_steps: int | None
    total_seconds: float | None
    step: int = 0
    seconds: float = 0.0

    @property
    def progress(self) -> float:
        by_steps = self.step / self.total_steps if self.total_steps else 0.0
        by_time = self.seconds / self.total_seconds if self.total_seconds else 0.0
        return min(1.0, max(by_steps, by_time))

    @property
    def ran_out_of_time(self) -> bool:
        return self.total_seconds is not None and self.seconds >= self.total_seconds

    def factor(self) -> float:
        # In a short run, the warm-up takes a fifth of it.
        if self.total_steps:
            warmth = (self.step + 1) / min(WARM_UP_STEPS, self.total_steps / 5)
        else:
            warmth = max((self.step + 1) / WARM_UP_STEPS, 5 * self.progress)
        return min(warmth, 1.0, (1 - self.progress) / DECAY_SHARE)

    @contextlib.contextmanager
    def scaled_rate(self, optimizer: keras.optimizers.Optimizer) -> Iterator[None]:
        """Only for one step, so that callbacks and a saved model see and set the peak rate."""
        peak = float(optimizer.learning_rate.numpy())
        optimizer.learning_rate = peak * self.factor()
        try:
            yield
        finally:
            optimizer.learning_rate = peak
