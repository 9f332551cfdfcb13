"""The loops of `fit` and `evaluate`.

Keras's own cannot stop within an epoch and go on from there, fail on several workers, and cannot
share out a batch whose size is not known in advance. These call the same steps and callbacks.
"""

import contextlib
import time
from collections.abc import Iterator

import keras

from tfseqgen.data.batching import BatchSource
from tfseqgen.engine import keras_hooks, workers
from tfseqgen.engine.checkpoints.checkpoint import Checkpoint
from tfseqgen.engine.feed import Shards, feed, passes
from tfseqgen.engine.run import Run


class TrainingLoop:
    """Carries out one call to `fit`."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._strategy = run.model.distribute_strategy
        callbacks = run.callbacks.callbacks
        self._checkpoints = [hook for hook in callbacks if isinstance(hook, Checkpoint)]
        self._interruptible = [hook for hook in callbacks if hasattr(hook, "interrupted")]
        self._resumed_from: list[Checkpoint] = []
        self._was_interrupted = False
        self._clock_start: float | None = None

    def train(self) -> None:
        """Run the epochs, or those that a checkpoint has left, with the callbacks around them."""
        run, model, state = self.run, self.run.model, self.run.state
        model.stop_training = False
        model.reset_metrics()
        run.callbacks.on_train_begin()
        self._validate_start()
        if restored_epoch := keras_hooks.take_initial_epoch(model):
            state.epoch = restored_epoch
            run.schedule.step = (restored_epoch - run.epochs.start) * run.steps_per_epoch
        self._resumed_from = [hook for hook in self._checkpoints if hook.resume(run)]

        if not state.is_finished:
            self._run_epochs()
        run.callbacks.on_train_end(state.logs or None)
        if state.has_called_train_end:
            self._undo_repeated_hook()
        elif not self._was_interrupted:
            # Only now, since a callback may have just restored the best weights.
            state.has_called_train_end = True
            self._write_checkpoints()

    def _validate_start(self) -> None:
        """Show the callbacks the validation logs of the starting weights, if one asks for them.

        This comes before resuming, while the model still has those weights.
        """
        run, hooks = self.run, self.run.callbacks.callbacks
        if run.validation_batches is None or not any(getattr(x, "needs_start", 0) for x in hooks):
            return
        logs = evaluate(run.model, run.validation_batches, keras.callbacks.CallbackList())
        logs = {f"val_{name}": value for name, value in logs.items()}
        for hook in hooks:
            if hasattr(hook, "on_start_validated"):
                hook.on_start_validated(logs)
        run.model.reset_metrics()

    def _run_epochs(self) -> None:
        run, model, state = self.run, self.run.model, self.run.state
        plan = passes(run.batches, state.seed, run.schedule.step)
        batches = feed(run.batches, plan, run.model.parts_per_batch)
        while state.epoch < run.epochs.stop and not model.stop_training:
            self._run_epoch(batches)
        # With no step taken, the optimizer's moving averages are stale or zero.
        if run.schedule.step and int(model.optimizer.iterations.numpy()):
            model.optimizer.finalize_variable_values(model.weights_to_train)
        state.is_finished = True

    def _run_epoch(self, batches: Iterator[Shards]) -> None:
        run, model, state = self.run, self.run.model, self.run.state
        is_resumed = state.batch > 0
        if not is_resumed:
            model.reset_metrics()
        run.callbacks.on_epoch_begin(state.epoch)
        if is_resumed:
            self._undo_repeated_hook()
        model.stop_training |= run.schedule.ran_out_of_time  # An interrupt can come that late.
        while state.batch < run.steps_per_epoch and not model.stop_training:
            self._run_step(next(batches))

        logs = dict(state.logs)
        if run.validation_batches is not None and run.validates_after(state.epoch + 1):
            validation_logs = evaluate(model, run.validation_batches, run.callbacks)
            logs.update({f"val_{name}": value for name, value in validation_logs.items()})
        run.callbacks.on_epoch_end(state.epoch, logs)
        model.stop_training = workers.any_of(self._strategy, model.stop_training)
        state.epoch += 1
        state.batch = 0
        state.logs = logs
        if state.epoch < run.epochs.stop and not model.stop_training:
            self._stop_if_interrupted()

    def _stop_if_interrupted(self) -> None:
        """Act on an interrupt that came during validation, which another step would repeat."""
        if workers.any_of(self._strategy, any(hook.interrupted for hook in self._interruptible)):
            self.run.model.stop_training = self._was_interrupted = True
            for hook in self._interruptible:
                hook.interrupted = True
            self._write_checkpoints()

    def _run_step(self, shards: Shards) -> None:
        run, model, state, schedule = self.run, self.run.model, self.run.state, self.run.schedule
        run.callbacks.on_train_batch_begin(state.batch)
        with contextlib.ExitStack() as stack:
            if model.plans_rate:
                stack.enter_context(schedule.scaled_rate(model.optimizer))
            state.logs = model.run_batch(shards, training=True)
        if self._clock_start is None:  # The first step builds the graph, which is no training.
            self._clock_start = time.monotonic() - schedule.seconds
        schedule.step += 1
        schedule.seconds = time.monotonic() - self._clock_start
        model.stop_training |= schedule.ran_out_of_time
        run.callbacks.on_train_batch_end(state.batch, dict(state.logs))
        state.batch += 1

        # Each worker has its own clock and its own signals, and all must act alike.
        local_values = [
            schedule.seconds,
            model.stop_training,
            any(hook.interrupted for hook in self._interruptible),
            any(hook.is_due for hook in self._checkpoints),
        ]
        schedule.seconds, stops, interrupted, is_due = workers.highest(self._strategy, local_values)
        model.stop_training = bool(stops or interrupted)
        self._was_interrupted = bool(interrupted)
        for hook in self._interruptible:
            hook.interrupted |= self._was_interrupted
        if interrupted or (is_due and not stops):
            self._write_checkpoints()

    def _undo_repeated_hook(self) -> None:
        """Restore the checkpoint again, after a callback's hook whose effect it holds already.

        Callbacks need each hook in every process, and without this a `LearningRateScheduler` would
        apply an epoch's change twice.
        """
        for checkpoint in self._resumed_from:
            checkpoint.restore()

    def _write_checkpoints(self) -> None:
        for checkpoint in self._checkpoints:
            checkpoint.write()


def evaluate(
    model: keras.Model, batches: BatchSource, callbacks: keras.callbacks.CallbackList
) -> dict[str, float]:
    """Return the logs of one pass over the batches, with no training."""
    model.stop_evaluating = False
    model.reset_metrics()
    callbacks.on_test_begin()
    logs: dict[str, float] = {}
    strategy = model.distribute_strategy
    for number, shards in enumerate(feed(batches, batches.plan(), model.parts_per_batch)):
        callbacks.on_test_batch_begin(number)
        logs = model.run_batch(shards, training=False)
        callbacks.on_test_batch_end(number, logs)
        if workers.any_of(strategy, model.stop_evaluating):
            break
    callbacks.on_test_end(logs)
    return logs
