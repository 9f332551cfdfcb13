"""Noise on texts, and the objective that learns to undo it."""

import dataclasses
from typing import Any

import keras
import tensorflow as tf

from tfseqgen.data.batching import Batch
from tfseqgen.data.examples import Pairs, Preferences, TwoCorpora
from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID
from tfseqgen.engine.logs import mean_log
from tfseqgen.errors import InputError, require_count, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.maximum_likelihood import likelihood_loss
from tfseqgen.objectives.objective import Objective, Prepared
from tfseqgen.objectives.rollout import uniforms, without_spare_padding

_BLANK_ID = START_ID  # No source holds it otherwise.


@dataclasses.dataclass(frozen=True)
class Noise:
    """The corruptions of Lample et al. (2018), on padded ids. The end token stays last."""

    drop: float
    blank: float
    shuffle: int

    def __post_init__(self) -> None:
        require_count("shuffle", self.shuffle, minimum=0)
        lost = require_positive("drop", self.drop, or_zero=True)
        lost += require_positive("blank", self.blank, or_zero=True)
        if lost > 1:
            raise InputError(f"drop and blank are shares of the words, but add up to {lost:g}")

    def __call__(self, ids: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
        draws, shifts = uniforms(tf.shape(ids), key), uniforms(tf.shape(ids), key + 1)
        is_word = ids > END_ID
        ids = tf.where(is_word & (draws < self.drop + self.blank), _BLANK_ID, ids)
        ids = tf.where(is_word & (draws < self.drop), PADDING_ID, ids)
        places = tf.range(tf.shape(ids)[1], dtype=tf.float32)
        places += (self.shuffle + 1) * tf.where(is_word, shifts, 1.0)
        order = tf.argsort(tf.where(ids > PADDING_ID, places, tf.float32.max), stable=True)
        return without_spare_padding(tf.gather(ids, order, batch_dims=1))


@keras.saving.register_keras_serializable(package="tfseqgen")
class Denoising(Objective):
    """Rebuilds each real text from a corrupted copy. It logs `denoising`, in nats per token.

    Args:
        drop, blank: the shares of words that are left out, and that are hidden.
        shuffle: the most places that a word moves.
    """

    takes = (Pairs, Preferences, TwoCorpora)

    def __init__(
        self, *, drop: float = 0.1, blank: float = 0.1, shuffle: int = 2, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.noise = Noise(drop, blank, shuffle)
        self.nll = mean_log("denoising", higher_is_better=False)

    def attach(self, model: Generator) -> None:
        if not model.shares_vocabulary:
            raise InputError("Denoising needs a model with one tokenizer")

    def prepare(
        self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool
    ) -> Prepared:
        return {**batch, "source_ids": self.noise(batch["target_ids"], key)}

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        return likelihood_loss(model, prepared, self.nll, training=training)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **dataclasses.asdict(self.noise)}
