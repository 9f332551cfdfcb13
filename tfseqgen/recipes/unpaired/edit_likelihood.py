"""Likelihood for targets that mostly copy their sources."""

from typing import Any

import keras
import tensorflow as tf

from tfseqgen.data.examples import Examples
from tfseqgen.data.ids import PADDING_ID
from tfseqgen.engine.logs import mean_log
from tfseqgen.engine.text_model import Callbacks, TextModel
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.objective import Objective, Prepared
from tfseqgen.objectives.trainer import Trainer


class EditTrainer(Trainer):
    """Trains as the model's own `fit` does, but a token where an edit begins counts for more.

    Many edits would do and only one copy, so at equal weights the likeliest output is the copy.
    """

    def __init__(self, model: Generator, edit_weight: float) -> None:
        super().__init__(model, [_EditLikelihood(edit_weight)])

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return self.model.default_optimizer()

    def _fit_callbacks(self, callbacks: Callbacks, examples: Examples) -> list[Any]:
        # No alarms: early on, the model is right to copy its sources.
        return TextModel._fit_callbacks(self, callbacks, examples)


class _EditLikelihood(Objective):
    def __init__(self, edit_weight: float) -> None:
        super().__init__()
        self.edit_weight = edit_weight
        self.nll = mean_log("nll", higher_is_better=False)

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        targets = prepared["target_ids"]
        log_probs = model.token_log_probs(model.condition(prepared), targets, training=training)
        tokens = tf.math.count_nonzero(targets, dtype=tf.float32)
        self.nll.update_state(-tf.reduce_sum(log_probs) / tokens, sample_weight=tokens)
        weights = tf.where(begins_an_edit(prepared["source_ids"], targets), self.edit_weight, 1.0)
        return -tf.reduce_sum(weights * log_probs) / tokens


def begins_an_edit(sources: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """Mark each target token that follows a token of the source, but not as it does there."""

    def matches(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return tf.equal(first[:, :, None], second[:, None])

    before = (
        tf.pad(ids[:, :-1], [[0, 0], [1, 0]], constant_values=-1) for ids in (targets, sources)
    )
    follows = matches(*before)
    is_copied = tf.reduce_any(follows & matches(targets, sources), axis=2)
    return tf.reduce_any(follows, axis=2) & ~is_copied & (targets != PADDING_ID)
