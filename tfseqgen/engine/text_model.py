"""Keras's `compile`, `fit` and `evaluate`, for models that take text."""

import functools
import math
import random
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypedDict

import keras
import tensorflow as tf

from tfseqgen import storage
from tfseqgen.data.batching import Batch, Batches, BatchSource, Columns
from tfseqgen.data.examples import Examples, PlainTexts
from tfseqgen.engine import keras_hooks, loop, replicas, variable_paths, workers
from tfseqgen.engine.accumulation import Accumulator
from tfseqgen.engine.checkpoints.checkpoint import Checkpoint
from tfseqgen.engine.feed import Shards, read_shards
from tfseqgen.engine.guard import guarded_step
from tfseqgen.engine.inputs import as_examples, split_off_end, unpack_arguments
from tfseqgen.engine.logs import resolve_auto_modes
from tfseqgen.engine.progress import OpenEndedProgbar, ProgressBar
from tfseqgen.engine.records.fits import FitRecorder
from tfseqgen.engine.run import Run, TrainingState
from tfseqgen.engine.schedule import WARM_UP_STEPS, Schedule
from tfseqgen.engine.stepper import Stepper
from tfseqgen.engine.stored_model import StoredModel
from tfseqgen.errors import InputError, InputWarning, require_count, require_positive
from tfseqgen.migrations.configs import upgrade_compile_config
from tfseqgen.ops.memory import require_memory

Callbacks: TypeAlias = Sequence[keras.callbacks.Callback] | keras.callbacks.Callback | None
_ALL_TOKENS = 2**40


class FitOptions(TypedDict, total=False):
    """The keyword arguments of `TextModel.fit`, for the subclasses that hand them on."""

    epochs: int | None
    minutes: float | None
    batch_tokens: int | None
    batch_size: int | None
    validation_data: Any
    validation_split: float
    callbacks: Callbacks
    shuffle: bool
    initial_epoch: int
    steps_per_epoch: int | None
    validation_freq: int | list[int]
    verbose: int | str


class BatchLoss(NamedTuple):
    """What to minimise on one replica: a mean, and the number of items that it is over."""

    mean: tf.Tensor
    count: tf.Tensor
    # Another mean and its count, where that says more as the log `loss`.
    logged: tuple[tf.Tensor, tf.Tensor] | None = None


class TextModel(StoredModel):
    """A model that trains on texts.

    A subclass says how examples become columns of ids, and what a batch of them costs.
    """

    default_batch_tokens = 2000
    default_batch_size: int | None = None  # If there is one, it stands in for the tokens.
    mixes_lengths = False
    run_eagerly: bool

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False  # XLA has no strings.
        self.skipped_steps = add_counter(self, "skipped_steps")
        self.plans_rate = False
        self.micro_batches = 1
        self._accumulator: Accumulator | None = None

    # For subclasses to define.

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        """Return the examples that the arguments of `fit` stand for."""
        return as_examples(x, y)

    def encode_examples(self, examples: Any) -> Columns:
        raise NotImplementedError

    def encode_for_training(self, examples: Any) -> Columns:
        return self.encode_examples(examples)

    def make_batches(
        self, examples: Examples, batch_tokens: int, batch_size: int | None, *, training: bool
    ) -> BatchSource:
        if not len(examples):
            raise InputError("there are no texts to work on")
        return Batches(
            self.encode_for_training(examples) if training else self.encode_examples(examples),
            batch_tokens=batch_tokens,
            batch_size=batch_size,
            mixed=self.mixes_lengths,
            kind=type(examples),
        )

    def prepare_fit(self, examples: Examples, verbose: int | str) -> Examples:
        """Return what `fit` is to train on, given the user's training examples."""
        return examples

    def prepare_validation(self, examples: Examples) -> Examples:
        """Return what `fit` is to validate on, after `prepare_fit`."""
        return examples

    def before_training(self, examples: Examples, batches: BatchSource) -> None:
        """Do what must wait until the training data has passed its checks."""

    def plan_rate(self) -> None:
        """Set the optimizer's peak rate for a `fit`."""

    def check_fit(self, batches: BatchSource) -> None:
        """Raise `DivergenceError` if a `fit` on these batches has ruined the model."""

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        raise NotImplementedError

    def batch_loss(self, batch: Batch, *, training: bool) -> BatchLoss:
        """Return a batch's loss, and update the model's other metrics."""
        raise NotImplementedError

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        """The weights that the model's own optimizer moves."""
        return self.trainable_weights

    def penalties(self) -> list[tf.Tensor]:
        """Return the losses of the trained weights' regularizers, and those of `add_loss`."""
        return self.losses

    # Training.

    def compile(
        self,
        optimizer: Any = None,
        *,
        learning_rate: float | None = None,
        micro_batches: int = 1,
        **kwargs: Any,
    ) -> None:
        """Choose the optimizer: by default a tuned one, whose rate warms up and decays in `fit`.

        `learning_rate` sets that one's peak. An optimizer that you pass is used as it is.
        `micro_batches` splits each batch into that many parts, and accumulates their gradients:
        the same step, in less memory.
        """
        for name in ("loss", "metrics", "weighted_metrics"):
            if kwargs.get(name):
                raise InputError(f"{type(self).__name__} has its own {name}: do not pass one")
        if kwargs.get("steps_per_execution", 1) != 1:
            raise InputError("batches differ in shape, so steps_per_execution must be 1")
        if optimizer is not None and learning_rate is not None:
            raise InputError("pass an optimizer or a learning_rate, not both")
        self.micro_batches = require_count("micro_batches", micro_batches)
        self._accumulator = None
        self.plans_rate = optimizer is None
        with self.distribute_strategy.scope():
            if optimizer is None:
                optimizer = self.default_optimizer()
            if learning_rate is not None:
                optimizer.learning_rate = require_positive("learning_rate", learning_rate)
            super().compile(optimizer, **{"jit_compile": False, **kwargs})
        self._reset_graphs()

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        *,
        epochs: int | None = None,
        minutes: float | None = None,
        batch_tokens: int | None = None,
        batch_size: int | None = None,
        validation_data: Any = None,
        validation_split: float = 0.0,
        callbacks: Callbacks = None,
        shuffle: bool = True,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_freq: int | list[int] = 1,
        verbose: int | str = "auto",
    ) -> keras.callbacks.History:
        """Train on texts: lists, `text.Lines`, NumPy arrays, datasets, or `text.Examples`.

        Args:
            epochs: passes over the data; one if there is no limit in minutes either.
            minutes: a limit on the time from the first step. Of two limits, the nearer holds.
            batch_tokens: the size of a batch, in tokens on its longer side.
            batch_size: the size of a batch in texts, instead.
            verbose: "auto" shows one bar for the whole run on standard error; 1 and 2 are
                Keras's own displays, and 0 is silent.

        The other arguments are those of `keras.Model.fit`.
        """
        self._require_compiled("fit")
        if minutes is not None:
            require_positive("minutes", minutes)
        elif epochs is None:
            epochs = 1
        if epochs is not None:
            epochs = require_count("epochs", epochs, minimum=0)
        if steps_per_epoch is not None:
            require_count("steps_per_epoch", steps_per_epoch)

        examples, validation = self.read_examples(x, y), None
        if validation_data is None and validation_split:
            examples, validation = split_off_end(examples, validation_split)
        if validation_data is not None:
            validation = self.read_examples(*unpack_arguments(validation_data))
        given_batches = functools.partial(
            self._batches, examples, batch_tokens, batch_size, training=True
        )
        for callback in _as_list(callbacks):
            if isinstance(callback, Checkpoint):
                callback.before_fit(self, given_batches)
        recorder = FitRecorder(self, examples, validation, _as_list(callbacks))
        training = self.prepare_fit(examples, verbose)
        batches = self._batches(training, batch_tokens, batch_size, training=True)
        validation_batches = None
        if validation is not None:
            validation = self.prepare_validation(validation)
            validation_batches = self._batches(validation, batch_tokens, batch_size)

        steps = _capped(steps_per_epoch or len(batches), keras.config.max_steps_per_epoch())
        last_epoch = _capped(sys.maxsize if epochs is None else epochs, keras.config.max_epochs())
        schedule = Schedule(
            total_steps=None if epochs is None else (last_epoch - initial_epoch) * steps,
            total_seconds=None if minutes is None else 60 * minutes,
        )
        self.plan_rate()
        if batch_tokens is None and batch_size is None:
            batch_size = self.default_batch_size
        recorder.begin(
            self,
            epochs=epochs,
            minutes=minutes,
            batch_tokens=None if batch_size else batch_tokens or self.default_batch_tokens,
            batch_size=batch_size,
            steps_per_epoch=steps_per_epoch,
            shuffle=shuffle,
        )
        bar = ProgressBar(schedule)
        hooks = self._fit_callbacks(callbacks, examples)
        if verbose == "auto":
            hooks.append(bar)
            verbose = 0
        elif verbose and epochs is None:
            hooks.append(OpenEndedProgbar())
        self._build_optimizer()
        (seed,) = workers.highest(self.distribute_strategy, [random.getrandbits(52)])
        run = Run(
            model=self,
            batches=batches,
            given_batches=given_batches,
            validation_batches=validation_batches,
            epochs=range(initial_epoch, last_epoch),
            steps_per_epoch=steps,
            validation_freq=validation_freq,
            schedule=schedule,
            callbacks=self._callback_list(hooks, int(verbose), last_epoch, steps, history=True),
            state=TrainingState(seed=int(seed) if shuffle else None, epoch=initial_epoch),
        )
        skipped_before = int(self.skipped_steps.numpy())
        try:
            loop.TrainingLoop(run).train()
        except BaseException as error:
            if schedule.step and isinstance(error, KeyboardInterrupt):
                recorder.end(run, interrupted=True)
            if schedule.step >= WARM_UP_STEPS:  # A new model that was stopped sooner is still new.
                self._mark_trained()
            raise
        finally:
            bar.close()
            _warn_of_lost_steps(schedule, int(self.skipped_steps.numpy()) - skipped_before)
        if schedule.step:
            self.check_fit(batches)
            self._mark_trained()
            recorder.end(run)
        return self.history

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        *,
        batch_tokens: int | None = None,
        batch_size: int | None = None,
        callbacks: Callbacks = None,
        return_dict: bool = False,
        verbose: int | str = 0,
    ) -> Any:
        """Return the loss and metrics on texts, as `keras.Model.evaluate` does."""
        self._require_compiled("evaluate")
        batches = self._batches(self.read_examples(x, y), batch_tokens, batch_size)
        hooks = self._callback_list(_as_list(callbacks), verbose, 1, len(batches), history=False)
        return self._as_result(loop.evaluate(self, batches, hooks), return_dict)

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: None = None,
        class_weight: None = None,
        return_dict: bool = False,
    ) -> Any:
        """Take one step on all of these texts, at the optimizer's own rate, with no weights."""
        self._require_compiled("train_on_batch")
        if sample_weight is not None or class_weight is not None:
            raise InputError(f"{type(self).__name__} takes no sample or class weights")
        self._build_optimizer()
        logs = self._run_on_batch(x, y, training=True)
        self._mark_trained()
        return self._as_result(logs, return_dict)

    def test_on_batch(
        self, x: Any, y: Any = None, sample_weight: None = None, return_dict: bool = False
    ) -> Any:
        """Run `evaluate`, with all of these texts in one batch."""
        self._require_compiled("test_on_batch")
        if sample_weight is not None:
            raise InputError(f"{type(self).__name__} takes no sample weights")
        return self._as_result(self._run_on_batch(x, y, training=False), return_dict)

    @property
    def parts_per_batch(self) -> int:
        return self.distribute_strategy.num_replicas_in_sync * self.micro_batches

    def run_batch(self, shards: Shards, *, training: bool) -> dict[str, float]:
        """Call `run_step` on each micro-batch, and return the logs."""
        replica_count = self.distribute_strategy.num_replicas_in_sync
        if training and self._accumulator is not None:
            groups = self._accumulator.micro_batches(shards, replica_count)
        else:
            groups = (group for group, _ in shards.groups(replica_count))
        for group in groups:
            logs = self.run_step(group, training=training)
        return logs

    def run_step(self, shards: Shards, *, training: bool) -> dict[str, float]:
        """Call `train_step` or `test_step` on each replica's part of a batch. Return the logs."""
        return self._train_stepper(shards) if training else self._test_stepper(shards)

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss, count = self._penalized_loss(batch, training=True)
        weights = self.weights_to_train
        is_taken = guarded_step(self.optimizer, tape, loss, weights, self._accumulator, count)
        self.skipped_steps.assign_add(tf.cast(~is_taken, tf.int64))
        return self.get_metrics_result()

    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        self._penalized_loss(batch, training=False)
        return self.get_metrics_result()

    # For checkpoints.

    def frozen_weights(self) -> list[keras.Variable]:
        """Return the weights that training leaves alone, and a checkpoint leaves out."""
        return variable_paths.frozen_weights(self)

    def trained_model(self) -> "TextModel":
        """Return the model that is the result of the training."""
        return self

    def loss_settings(self) -> dict[str, Any]:
        """Return the settings of the loss, under the words that name a change to the user."""
        return {}

    # Files.

    def load_weights(self, filepath: storage.PathLike, *arguments: Any, **settings: Any) -> None:
        if self.compiled:  # Or Keras would leave the optimizer's state in the file.
            self._build_optimizer()
        super().load_weights(filepath, *arguments, **settings)
        self._mark_trained()

    def set_weights(self, weights: Sequence[Any]) -> None:
        super().set_weights(weights)
        self._mark_trained()

    def get_compile_config(self) -> dict[str, Any]:
        if not self.compiled:
            return {}
        return {
            "optimizer": keras.optimizers.serialize(self.optimizer),
            "optimizer_built": self.optimizer.built,
            "plans_rate": self.plans_rate,
            "micro_batches": self.micro_batches,
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        config = upgrade_compile_config(type(self), config)
        self.compile(keras.optimizers.deserialize(config["optimizer"]))
        self.micro_batches = config["micro_batches"]
        self.plans_rate = config["plans_rate"]
        if config["optimizer_built"]:
            self._build_optimizer()

    def restart_optimizer(self) -> None:
        """Replace the optimizer by one with its settings and no state, for weights that are new."""
        run_eagerly = self.run_eagerly
        with self.distribute_strategy.scope():
            self.compile_from_config({**self.get_compile_config(), "optimizer_built": False})
        self.run_eagerly = run_eagerly

    def forget_optimizer_state(self, learning_rate: float | None = None) -> None:
        """Drop the optimizer's state, which is most of a file. Keep the rate that was used."""
        self.compile(learning_rate=learning_rate)

    def _mark_trained(self) -> None:
        """Tell each backbone, whose default rate is then one that keeps what it has learned."""
        for layer in keras_hooks.all_layers(self):
            if hasattr(layer, "is_trained"):
                layer.is_trained = True

    def _reset_graphs(self) -> None:
        self._train_stepper = Stepper(self, self.train_step)
        self._test_stepper = Stepper(self, self.test_step)

    def _require_compiled(self, method: str) -> None:
        if not self.compiled:
            raise InputError(f"call compile() before {method}()")

    def _build_optimizer(self) -> None:
        # Its variables cannot be made later, inside the guard's `tf.cond`.
        if not self.optimizer.built:
            count = sum(math.prod(weight.shape) for weight in self.weights_to_train)
            require_memory(count, "training this model", copies=3)
            with self.distribute_strategy.scope():
                self.optimizer.build(self.weights_to_train)
        if self.micro_batches > 1 and self._accumulator is None:
            with self.distribute_strategy.scope():
                self._accumulator = Accumulator(self.weights_to_train)

    def _batches(
        self,
        examples: Examples,
        batch_tokens: int | None,
        batch_size: int | None,
        *,
        training: bool = False,
    ) -> BatchSource:
        if batch_tokens is not None and batch_size is not None:
            raise InputError("pass batch_tokens or batch_size, not both")
        if batch_tokens is None:
            batch_tokens = self.default_batch_tokens
            if batch_size is None:
                batch_size = self.default_batch_size
        if batch_size is not None:
            batch_size = require_count("batch_size", batch_size)
        batch_tokens = require_count("batch_tokens", batch_tokens)
        batches = self.make_batches(examples, batch_tokens, batch_size, training=training)
        if training:
            self.before_training(examples, batches)
        return batches

    def _fit_callbacks(self, callbacks: Callbacks, examples: Examples) -> list[Any]:
        hooks = _as_list(callbacks)
        resolve_auto_modes(hooks, self.metrics)
        for callback in hooks:
            if hasattr(callback, "set_inputs"):  # Keras shows a callback none of the data.
                callback.set_inputs([] if isinstance(examples, PlainTexts) else examples.inputs)
        return hooks

    def _callback_list(
        self, callbacks: list[Any], verbose: int | str, epochs: int, steps: int, *, history: bool
    ) -> keras.callbacks.CallbackList:
        return keras.callbacks.CallbackList(
            callbacks,
            add_history=history,
            add_progbar=verbose != 0,
            model=self,
            verbose=verbose,
            epochs=epochs,
            steps=steps,
        )

    def _run_on_batch(self, x: Any, y: Any, *, training: bool) -> dict[str, float]:
        batches = self._batches(self.read_examples(x, y), _ALL_TOKENS, None, training=training)
        (step,) = batches.plan()
        self.reset_metrics()
        return self.run_batch(read_shards(batches, step, self.parts_per_batch), training=training)

    def _penalized_loss(self, batch: Batch, *, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Return this replica's share of what to minimise, and the count of its items."""
        keras_hooks.clear_losses(self)
        loss = self.batch_loss(batch, training=training)
        penalty = sum_penalties(self.penalties())
        mean, count = loss.logged or (loss.mean, loss.count)
        keras_hooks.loss_tracker(self).update_state(mean + penalty, sample_weight=count)
        return (loss.mean + penalty) * replicas.share(loss.count), loss.count

    def _as_result(self, logs: dict[str, float], return_dict: bool) -> Any:
        if return_dict:
            return logs
        values = [logs[metric.name] for metric in self.metrics if metric.name in logs]
        return values[0] if len(values) == 1 else values


def sum_penalties(penalties: list[tf.Tensor]) -> tf.Tensor | float:
    return sum((tf.reduce_sum(tf.cast(term, tf.float32)) for term in penalties), 0.0)


def add_counter(layer: keras.layers.Layer, name: str) -> keras.Variable:
    return layer.add_weight(
        name=name,
        shape=(),
        dtype="int64",
        initializer="zeros",
        trainable=False,
    )


def _capped(count: int, cap: int | None) -> int:
    """Apply one of the limits that Keras offers for trying a script out."""
    if cap and cap < count:
        warnings.warn(f"keras.config holds this run to {cap} steps or epochs", stacklevel=3)
    return min(count, cap or count)


def _warn_of_lost_steps(schedule: Schedule, skipped: int) -> None:
    if skipped:
        message = f"{skipped} steps were skipped because their loss or gradient was not finite"
        warnings.warn(message, InputWarning, stacklevel=3)
    if schedule.ran_out_of_time and schedule.step < WARM_UP_STEPS:
        message = f"the time ran out after {schedule.step} steps; a longer run would learn more"
        warnings.warn(message, InputWarning, stacklevel=3)


def _as_list(callbacks: Callbacks) -> list[Any]:
    if isinstance(callbacks, keras.callbacks.CallbackList):
        return list(callbacks.callbacks)
    return keras.tree.flatten(callbacks) if callbacks else []
