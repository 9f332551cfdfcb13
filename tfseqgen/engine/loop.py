"""The loops of `fit` and `evaluate`.

Keras's own cannot stop within an epoch and go on from there, fail on several workers, and cannot
share out a batch whose size is not known in advance. These call the same steps and callbacks.
"""

import contextlib
import dataclasses
import random
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import keras

from tfseqgen.engine import workers
from tfseqgen.engine.checkpoint import Checkpoint
from tfseqgen.engine.feed import feed, passes
from tfseqgen.engine.schedule import Schedule
from tfseqgen.text.batching import Arrays, BatchSource

if TYPE_CHECKING:
    from tfseqgen.engine.text_model import TextModel


@dataclasses.dataclass
class Place:
    """Where a run stands, beside its schedule's step."""

    seed: int | None  # Of the order of the batches.
    epoch: int
    batch: int = 0
    logs: dict[str, float] = dataclasses.field(default_factory=dict)
    is_finished: bool = False


class Loop:
    """One call to `fit`."""

    def __init__(
        self,
        model: "TextModel",
        batches: BatchSource,
        held_out: BatchSource | None,
        *,
        epochs: range,
        steps_per_epoch: int,
        schedule: Schedule,
        shuffle: bool,
        validation_freq: int | Sequence[int],
        callbacks: list[keras.callbacks.Callback],
        verbose: int,
    ) -> None:
        self.model, self.batches, self.held_out = model, batches, held_out
        self.epochs, self.steps_per_epoch, self.schedule = epochs, steps_per_epoch, schedule
        self.validation_freq, self._strategy = validation_freq, model.distribute_strategy
        (seed,) = workers.highest(self._strategy, [random.getrandbits(52)])
        self.place = Place(int(seed) if shuffle else None, epochs.start)
        self.callbacks = keras.callbacks.CallbackList(
            callbacks,
            add_history=True,
            add_progbar=verbose != 0,
            model=model,
            verbose=verbose,
            epochs=epochs.stop,
            steps=steps_per_epoch,
        )
        self._checkpoints = [each for each in callbacks if isinstance(each, Checkpoint)]
        self._interruptible = [each for each in callbacks if hasattr(each, "interrupted")]
        self._was_interrupted = False
        self._clock_start: float | None = None

    def run(self) -> None:
        model = self.model
        model.stop_training = False
        model.reset_metrics()
        self.callbacks.on_train_begin()
        if model._initial_epoch:  # Keras's BackupAndRestore sets this, and never clears it.
            self.schedule.step = (model._initial_epoch - self.epochs.start) * self.steps_per_epoch
            self.place.epoch, model._initial_epoch = model._initial_epoch, None
        for checkpoint in self._checkpoints:
            checkpoint.resume(self)
        plan = passes(self.batches, self.place.seed, self.schedule.step)
        if not self.place.is_finished:
            fed = feed(self.batches, plan, self._strategy.num_replicas_in_sync)
            while self.place.epoch < self.epochs.stop and not model.stop_training:
                self._epoch(fed)
            model.optimizer.finalize_variable_values(model.weights_to_train)
            self.place.is_finished = True
            for checkpoint in [] if self._was_interrupted else self._checkpoints:
                checkpoint.write(self)
        self.callbacks.on_train_end(self.place.logs or None)

    def _epoch(self, fed: Iterator[list[Arrays]]) -> None:
        model, place = self.model, self.place
        if not place.batch:
            model.reset_metrics()
        self.callbacks.on_epoch_begin(place.epoch)
        model.stop_training |= self.schedule.ran_out_of_time  # An interrupt can come that late.
        while place.batch < self.steps_per_epoch and not model.stop_training:
            self._step(next(fed))
        logs = dict(place.logs)
        if self.held_out is not None and self._validates(place.epoch + 1):
            found = evaluate(model, self.held_out, self.callbacks)
            logs.update({f"val_{name}": value for name, value in found.items()})
        self.callbacks.on_epoch_end(place.epoch, logs)
        model.stop_training = any(workers.highest(self._strategy, [model.stop_training]))
        place.epoch, place.batch, place.logs = place.epoch + 1, 0, logs

    def _step(self, parts: list[Arrays]) -> None:
        model, place, schedule = self.model, self.place, self.schedule
        self.callbacks.on_train_batch_begin(place.batch)
        with (
            schedule.scaled_rate(model.optimizer) if model.plans_rate else contextlib.nullcontext()
        ):
            place.logs = model.run_step(parts, training=True)
        if self._clock_start is None:  # The first step builds the graph, which is no training.
            self._clock_start = time.monotonic() - schedule.seconds
        schedule.step += 1
        schedule.seconds = time.monotonic() - self._clock_start
        model.stop_training |= schedule.ran_out_of_time
        self.callbacks.on_train_batch_end(place.batch, dict(place.logs))
        place.batch += 1

        # Each worker has its own clock and its own signals, and all must act alike.
        own = [
            schedule.seconds,
            model.stop_training,
            any(each.interrupted for each in self._interruptible),
            any(each.is_due for each in self._checkpoints),
        ]
        schedule.seconds, stops, interrupted, is_due = workers.highest(self._strategy, own)
        model.stop_training = bool(stops or interrupted)
        self._was_interrupted = bool(interrupted)
        for each in self._interruptible:
            each.interrupted |= self._was_interrupted
        for checkpoint in self._checkpoints if interrupted or (is_due and not stops) else []:
            checkpoint.write(self)

    def _validates(self, epoch: int) -> bool:
        every = self.validation_freq
        return epoch % every == 0 if isinstance(every, int) else epoch in every


def evaluate(
    model: "TextModel", batches: BatchSource, callbacks: keras.callbacks.CallbackList
) -> dict[str, float]:
    model.stop_evaluating = False
    model.reset_metrics()
    callbacks.on_test_begin()
    logs: dict[str, float] = {}
    strategy = model.distribute_strategy
    for number, parts in enumerate(feed(batches, batches.plan(), strategy.num_replicas_in_sync)):
        callbacks.on_test_batch_begin(number)
        logs = model.run_step(parts, training=False)
        callbacks.on_test_batch_end(number, logs)
        if any(workers.highest(strategy, [model.stop_evaluating])):
            break
    callbacks.on_test_end(logs)
    return logs
