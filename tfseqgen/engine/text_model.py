"""Keras's training loop, for models that take text."""

import itertools
import random
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import storage
from tfseqgen.engine.graphs import step_function
from tfseqgen.engine.guard import guarded_step
from tfseqgen.engine.inputs import Corpus, as_corpus, as_validation_corpus, split_corpus
from tfseqgen.engine.progress import ProgressBar
from tfseqgen.engine.schedule import WARM_UP_STEPS, Schedule
from tfseqgen.errors import InputError, InputWarning, require_count, require_positive
from tfseqgen.text.batching import Batch, Batches, Columns


class TextModel(keras.Model):
    """A subclass says how texts become columns of ids, and what a batch of them costs."""

    format_version = 1
    default_batch_tokens = 2000
    mixes_lengths = False
    train_function: Any
    test_function: Any

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False  # XLA has no strings.
        self.skipped_steps = add_counter(self, "skipped_steps")
        self._plans_rate = False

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
    ) -> Any:
        """Something with the length and the `dataset` of `Batches`."""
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
        """The scalar to minimise. It also updates the metrics, `loss` among them."""
        raise NotImplementedError

    def compile(
        self, optimizer: Any = None, *, learning_rate: float | None = None, **kwargs: Any
    ) -> None:
        """With no optimizer, a tuned one whose rate warms up and decays over each call to `fit`.

        `learning_rate` sets that one's peak. An optimizer that you pass is used as it is.
        """
        if unused := [name for name in ("loss", "metrics", "weighted_metrics") if kwargs.get(name)]:
            raise InputError(f"{type(self).__name__} has its own {unused[0]}: do not pass one")
        self._plans_rate = optimizer is None
        if optimizer is None:
            optimizer = self.default_optimizer()
            if learning_rate is not None:
                optimizer.learning_rate = require_positive("learning_rate", learning_rate)
        elif learning_rate is not None:
            raise InputError("pass an optimizer or a learning_rate, not both")
        super().compile(optimizer, **{"jit_compile": False, **kwargs})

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
        """Train on texts: lists, NumPy arrays or datasets, or one dataset of pairs.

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
        schedule = Schedule(steps=None, minutes=minutes, scales_rate=self._plans_rate)

        corpus, held_out = self._with_validation(
            self.read_corpus(x, y), validation_data, validation_split
        )
        batches = self.make_batches(corpus, batch_tokens, batch_size, training=True)
        dataset = batches.dataset(
            np.random.default_rng(random.getrandbits(64)) if shuffle else None
        )
        if steps_per_epoch is not None:
            dataset = dataset.repeat()
        if held_out is not None:
            held_out = self.make_batches(held_out, batch_tokens, batch_size).dataset()
        if epochs is not None:
            schedule.total_steps = (epochs - initial_epoch) * (steps_per_epoch or len(batches))

        for callback in callbacks or []:
            if hasattr(callback, "set_inputs"):  # Keras shows a callback none of the data.
                callback.set_inputs(corpus[0])
        bar = ProgressBar(schedule)
        self._build_optimizer()
        skipped_before = int(self.skipped_steps.numpy())
        try:
            return super().fit(
                dataset,
                epochs=sys.maxsize if epochs is None else epochs,
                validation_data=held_out,
                callbacks=list(
                    itertools.chain([schedule], callbacks or [], [bar] if verbose == "auto" else [])
                ),
                shuffle=False,
                initial_epoch=initial_epoch,
                steps_per_epoch=steps_per_epoch,
                validation_freq=validation_freq,
                verbose=0 if verbose == "auto" else verbose,
            )
        finally:
            bar.close()
            schedule.restore_rate()
            _warn_of_lost_steps(schedule, int(self.skipped_steps.numpy()) - skipped_before)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        *,
        batch_tokens: int | None = None,
        batch_size: int | None = None,
        verbose: int | str = 0,
        **kwargs: Any,
    ) -> Any:
        """The loss and metrics on texts, as `keras.Model.evaluate` returns them."""
        if not kwargs.get("_use_cached_eval_dataset"):  # `fit` passes its own batches back in.
            x = self.make_batches(self.read_corpus(x, y), batch_tokens, batch_size).dataset()
        return super().evaluate(x, verbose=verbose, **kwargs)

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = self.batch_loss(batch, training=True)
        return self._descend(tape, loss)

    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        self.batch_loss(batch, training=False)
        return self.get_metrics_result()

    def make_train_function(self, force: bool = False) -> None:
        if self.train_function is None or force:
            super().make_train_function(force)
            self.train_function = self._runner(self.train_step, self.train_function)

    def make_test_function(self, force: bool = False) -> None:
        if self.test_function is None or force:
            super().make_test_function(force)
            self.test_function = self._runner(self.test_step, self.test_function)

    def save(self, filepath: storage.PathLike, overwrite: bool = True, **kwargs: Any) -> None:
        """As in Keras, but an earlier file is replaced only once the new one is whole."""
        check_model_path(filepath, overwrite=overwrite)
        with storage.atomic_path(filepath) as draft:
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
            "plans_rate": self._plans_rate,
        }

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(keras.optimizers.deserialize(config["optimizer"]))
        self._plans_rate = config["plans_rate"]
        if config["optimizer_built"]:
            self._build_optimizer()

    def _runner(self, step: Callable, stock: Callable) -> Callable:
        """What runs `step` on an iterator. `stock` is Keras's, which its further options need."""
        is_plain = not (self.run_eagerly or self.jit_compile) and self.steps_per_execution == 1
        is_alone = self.distribute_strategy.num_replicas_in_sync == 1
        return step_function(step) if is_plain and is_alone else stock

    def _descend(self, tape: tf.GradientTape, loss: tf.Tensor) -> dict[str, tf.Tensor]:
        taken = guarded_step(self.optimizer, tape, loss, self.weights_to_train)
        self.skipped_steps.assign_add(tf.cast(~taken, tf.int64))
        return self.get_metrics_result()

    def _build_optimizer(self) -> None:
        # Its variables cannot be made later, inside the guard's `tf.cond`.
        if not self.optimizer.built:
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
        aggregation="only_first_replica",
    )


def check_model_path(path: storage.PathLike, *, overwrite: bool = True) -> None:
    if not str(path).endswith(".keras"):
        raise InputError(f"{path}: a model's file name must end in .keras")
    if not overwrite and tf.io.gfile.exists(path):
        raise InputError(f"{path}: the file exists already")
    storage.check_writable(path)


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
