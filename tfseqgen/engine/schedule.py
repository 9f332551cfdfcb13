"""The plan of one call to `fit`: when it stops, and its learning rate on the way."""

import contextlib
import dataclasses
import math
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
        """The fraction of the run that is done, by the nearer limit."""
        by_steps = self.step / self.total_steps if self.total_steps else 0.0
        by_time = self.seconds / self.total_seconds if self.total_seconds else 0.0
        return min(1.0, max(by_steps, by_time))

    @property
    def ran_out_of_time(self) -> bool:
        """Whether the limit in seconds has been reached."""
        return self.total_seconds is not None and self.seconds >= self.total_seconds

    def rate_fraction(self) -> float:
        """Return the current learning rate as a fraction of the peak."""
        # In a short run, the warm-up takes a fifth of it, by whichever limit is the nearer.
        steps = min(WARM_UP_STEPS, (self.total_steps or math.inf) / 5)
        warm_up = max((self.step + 1) / steps, 5 * self.progress)
        return min(warm_up, 1.0, (1 - self.progress) / DECAY_SHARE)

    @contextlib.contextmanager
    def scaled_rate(self, optimizer: keras.optimizers.Optimizer) -> Iterator[None]:
        """Scale the rate for one step alone, so that callbacks and saved files see the peak."""
        rate = optimizer.learning_rate.value  # Keras's own setter takes a millisecond.
        peak = rate.numpy()
        rate.assign(float(peak) * self.rate_fraction(), read_value=False)
        try:
            yield
        finally:
            rate.assign(peak, read_value=False)
