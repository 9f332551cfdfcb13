import dataclasses

import tensorflow as tf

from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID
from tfseqgen.errors import InputError, require_count, require_positive
from tfseqgen.objectives.drawing import uniforms, without_spare_padding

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
