"""Keras's `compile`, `fit`, `evaluate` and `save`, for models that take text."""

import sys
import warnings
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import storage
from tfseqgen.engine import loop
from tfseqgen.engine.guard import guarded_step
from tfseqgen.engine.inputs import Corpus, as_corpus, as_validation_corpus, split_corpus
from tfseqgen.engine.paths import check_model_path
from tfseqgen.engine.progress import ProgressBar
from tfseqgen.engine.schedule import WARM_UP_STEPS, Schedule
from tfseqgen.engine.stepper import Stepper
from tfseqgen.errors import InputError, InputWarning, require_count, require_positive
from tfseqgen.text.batching import Arrays, Batch, Batches, BatchSource, Columns


class TextModel(keras.Model):
    """A subclass says how texts become columns of ids, and what a batch of them costs."""

    format_version = 1
    default_batch_tokens = 2000
    mixes_lengths = False

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False  # XLA has no strings.
        self.skipped_steps = add_counter(self, "skipped_steps")
        self.plans_rate = False

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        """Those that the model's own optimizer moves."""
        return self.trainable_weights

    def read_corpus(self, x: Any, y: Any = None) -> Corpus:
        return as_corpus(x, y)

    def encode_corpus(self, corpus: Corpus) -> Columns:
        raise NotImplementedError

    def make_batches(
        self,
        corpus: Corpus,
        batch_tokens: int | None,
        batch_size: int | None,
        *,
        training: bool = False,
    ) -> BatchSource:
        if not corpus[0]:
            raise InputError("there are no texts to work on")
        if batch_tokens is not None and batch_size is not None:
            raise InputError("pass batch_tokens or batch_size, not both")
        if batch_tokens is None:
            batch_tokens = self.default_batch_tokens
        return Batches(
            self.encode_corpus(corpus),
            batch_tokens=require_count("batch_tokens", batch_tokens),
            batch_size=None if batch_size is None else require_count("batch_size", batch_size),
            mixed=self.mixes_lengths,
        )

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        raise NotImplementedError

    def batch_loss(self, batch: Batch, *, training: bool) -> tf.Tensor:
        """This replica's share of what to minimise. It also updates the metrics and `loss`."""
        raise NotImplementedError

    def compile(
        self, optimizer: Any = None, *, learning_rate: float | None = None, **kwargs: Any
    ) -> None:
        """With no optimizer, a tuned one whose rate warms up and decays over each call to `fit`.

        `learning_rate` sets that one's peak. An optimizer that you pass is used as it is.
        """
        if unused := [name for name in ("loss", "metrics", "weighted_metrics") if kwargs.get(name)]:
            raise InputError(f"{type(self).__name__} has its own {unused[0]}: do not pass one")
        if kwargs.get("steps_per_execution", 1) != 1:
            raise InputError("batches differ in shape, so steps_per_execution must be 1")
        if optimizer is not None and learning_rate is not None:
            raise InputError("pass an optimizer or a learning_rate, not both")
        self.plans_rate = optimizer is None
        with self.distribute_strategy.scope():
            if optimizer is None:
                optimizer = self.default_optimizer()
            if learning_rate is not None:
                optimizer.learning_rate = require_positive("learning_rate", learning_rate)
            super().compile(optimizer, **{"jit_compile": False, **kwargs})
        self.train_function = Stepper(self, self.train_step)
        self.test_function = Stepper(self, self.test_step)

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
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        shuffle: bool = True,
        initial_epoch: int = 0,
        steps_per_epoch: int | None = None,
        validation_freq: int | list[int] = 1,
        verbose: int | str = "auto",
    ) -> keras.callbacks.History:
        """Train on texts: lists, `text.Lines`, NumPy arrays, datasets, or one dataset of pairs.

        Args:
            epochs: passes over the data; one if there is no limit in minutes either.
            minutes: a limit on the time from the first step. Of two limits, the nearer holds.
            batch_tokens: the size of a batch, in tokens on its longer side.
            batch_size: the size of a batch in texts, instead.
            verbose: "auto" shows one bar for the whole run on standard error; 1 and 2 are
                Keras's own displays, and 0 is silent.

        The other arguments are those of `keras.Model.fit`.
        """
        if not self.compiled:
            raise InputError("call compile() before fit()")
        if minutes is not None:
            require_positive("minutes", minutes)
        if epochs is not None or minutes is None:
            epochs = require_count("epochs", 1 if epochs is None else epochs, minimum=0)
        if steps_per_epoch is not None:
            require_count("steps_per_epoch", steps_per_epoch)
        corpus, held_out = self._with_validation(
            self.read_corpus(x, y), validation_data, validation_split
        )
        batches = self.make_batches(corpus, batch_tokens, batch_size, training=True)
        if held_out is not None:
            held_out = self.make_batches(held_out, batch_tokens, batch_size)
        for callback in callbacks or []:
            if hasattr(callback, "set_inputs"):  # Keras shows a callback none of the data.
                callback.set_inputs(corpus[0])

        steps = _capped(steps_per_epoch or len(batches), keras.config.max_steps_per_epoch())
        last = _capped(sys.maxsize if epochs is None else epochs, keras.config.max_epochs())
        total_steps = None if epochs is None else (last - initial_epoch) * steps
        schedule = Schedule(total_steps, minutes and 60 * minutes)
        bar = ProgressBar(schedule)
        self._build_optimizer()
        skipped_before = int(self.skipped_steps.numpy())
        try:
            loop.Loop(
                self,
                batches,
                held_out,
                epochs=range(initial_epoch, last),
                steps_per_epoch=steps,
                schedule=schedule,
                shuffle=shuffle,
                validation_freq=validation_freq,
                callbacks=[*(callbacks or []), *[bar] * (verbose == "auto")],
                verbose=0 if verbose == "auto" else int(verbose),
            ).run()
        finally:
            bar.close()
            _warn_of_lost_steps(schedule, int(self.skipped_steps.numpy()) - skipped_before)
        return self.history

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        *,
        batch_tokens: int | None = None,
        batch_size: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        return_dict: bool = False,
        verbose: int | str = 0,
    ) -> Any:
        """The loss and metrics on texts, as `keras.Model.evaluate` returns them."""
        if not self.compiled:
            raise InputError("call compile() before evaluate()")
        batches = self.make_batches(self.read_corpus(x, y), batch_tokens, batch_size)
        settings = {"verbose": verbose, "epochs": 1, "steps": len(batches)}
        hooks = keras.callbacks.CallbackList(callbacks, False, verbose != 0, self, **settings)
        logs = loop.evaluate(self, batches, hooks)
        values = [logs[metric.name] for metric in self.metrics if metric.name in logs]
        return logs if return_dict else values[0] if len(values) == 1 else values

    def run_step(self, parts: list[Arrays], *, training: bool) -> dict[str, float]:
        """`train_step` or `test_step` on each replica's part of a batch. Returns the logs."""
        return (self.train_function if training else self.test_function)(parts)

    def state_variables(self) -> list[keras.Variable]:
        """All that a step reads or changes, in the order in which a checkpoint keeps it."""
        return [*self.variables, *self.optimizer.variables, *self.metrics_variables]

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = self.batch_loss(batch, training=True)
        return self._descend(tape, loss)

    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        self.batch_loss(batch, training=False)
        return self.get_metrics_result()

    def save(self, filepath: storage.PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """As in Keras, but an earlier file is replaced only once the new one is whole."""
        check_model_path(filepath, overwrite=overwrite)
        with self.distribute_strategy.scope(), storage.atomic_path(filepath) as draft:
            super().save(draft, **kwargs)

    def load_weights(self, filepath: storage.PathLike, *arguments: Any, **settings: Any) -> None:
        if self.compiled:  # Or Keras would leave the optimizer's state in the file.
            self._build_optimizer()
        super().load_weights(filepath, *arguments, **settings)

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": self.format_version,
            "name": self.name,
            "trainable": self.trainable,
            "dtype": self.dtype_policy.name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        storage.check_version(
            f"this {cls.__name__}", config.pop("format_version"), cls.format_version
        )
        return cls(**{name: _deserialize(value) for name, value in config.items()})

    def get_compile_config(self) -> dict[str, Any]:
        if not self.compiled:
            return {}
        return {
            "optimizer": keras.optimizers.serialize(self.optimizer),
            "optimizer_built": self.optimizer.built,
            "plans_rate": self.plans_rate,
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(keras.optimizers.deserialize(config["optimizer"]))
        self.plans_rate = config["plans_rate"]
        if config["optimizer_built"]:
            self._build_optimizer()

    def _descend(self, tape: tf.GradientTape, loss: tf.Tensor) -> dict[str, tf.Tensor]:
        taken = guarded_step(self.optimizer, tape, loss, self.weights_to_train)
        self.skipped_steps.assign_add(tf.cast(~taken, tf.int64))
        return self.get_metrics_result()

    def _build_optimizer(self) -> None:
        # Its variables cannot be made later, inside the guard's `tf.cond`.
        if not self.optimizer.built:
            with self.distribute_strategy.scope():
                self.optimizer.build(self.weights_to_train)

    def _with_validation(self, corpus: Corpus, data: Any, share: float) -> tuple[Corpus, Any]:
        if data is not None:
            return corpus, as_validation_corpus(data, self.read_corpus)
        if not share:
            return corpus, None
        count = len(corpus[0])
        kept = int(count * (1 - share))
        if not 0 < kept < count:
            raise InputError(f"validation_split={share} leaves one part of {count} texts empty")
        return split_corpus(corpus, np.arange(count) >= kept)


def add_counter(layer: keras.layers.Layer, name: str) -> keras.Variable:
    return layer.add_weight(
        name=name,
        shape=(),
        dtype="int64",
        initializer="zeros",
        trainable=False,
    )


def _capped(count: int, cap: int | None) -> int:
    """By the limits that Keras offers for trying a script out."""
    if cap and cap < count:
        warnings.warn(f"keras.config holds this run to {cap} steps or epochs", stacklevel=3)
    return min(count, cap or count)


def _warn_of_lost_steps(schedule: Schedule, skipped: int) -> None:
    if skipped:
        message = f"{skipped} steps were skipped because their loss or gradient was not finite"
        warnings.warn(message, InputWarning, stacklevel=3)
    if schedule.ran_out_of_time and schedule.step < WARM_UP_STEPS:
        message = f"the time ran out after {schedule.step} steps, too few to learn much"
        warnings.warn(message, InputWarning, stacklevel=3)


def _deserialize(value: Any) -> Any:
    is_object = isinstance(value, dict | list)
    return keras.saving.deserialize_keras_object(value) if is_object else value
