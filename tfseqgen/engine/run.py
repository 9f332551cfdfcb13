"""What one call to `fit` works on, and where it stands."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence

import keras

from tfseqgen.data.batching import BatchSource
from tfseqgen.engine.schedule import Schedule


@dataclasses.dataclass
class TrainingState:
    """A run's place in the data. With the `Schedule`, it is enough to go on within an epoch."""

    seed: int | None  # Of the order of the batches, or None for no shuffling.
    epoch: int
    batch: int = 0
    logs: dict[str, float] = dataclasses.field(default_factory=dict)
    is_finished: bool = False
    has_called_train_end: bool = False


@dataclasses.dataclass(kw_only=True)
class Run:
    """The model, data, limits and callbacks of one call to `fit`."""

    model: keras.Model
    batches: BatchSource
    given_batches: Callable[[], BatchSource]  # Makes them without the examples that `fit` adds.
    validation_batches: BatchSource | None
    epochs: range
    steps_per_epoch: int
    validation_freq: int | Sequence[int]
    schedule: Schedule
    callbacks: keras.callbacks.CallbackList
    state: TrainingState

    @property
    def limits(self) -> list[float | None]:
        """The steps in an epoch, the steps in the run and the seconds in the run."""
        return [self.steps_per_epoch, self.schedule.total_steps, self.schedule.total_seconds]

    def validates_after(self, epoch: int) -> bool:
        """Return whether `validation_freq` names an epoch, which counts from 1 as in Keras."""
        if isinstance(self.validation_freq, int):
            return epoch % self.validation_freq == 0
        return epoch in self.validation_freq


def is_interrupted(callbacks: Iterable[keras.callbacks.Callback]) -> bool:
    """Return whether Ctrl-C or SIGTERM has reached one of a run's callbacks."""
    return any(getattr(callback, "interrupted", False) for callback in callbacks)
