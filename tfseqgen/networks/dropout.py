from typing import Any

import keras
import tensorflow as tf

from tfseqgen.engine import replicas
from tfseqgen.errors import InputError


class ByteDropout(keras.layers.Layer):
    """Dropout that spends one random byte on a unit, not four. The rate is rounded to 1/256."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 0 <= rate <= 0.99:
            raise InputError(f"dropout must be between 0 and 0.99, not {rate!r}")
        self.threshold = round(rate * 256)
        self.seeds = keras.random.SeedGenerator()
        self.supports_masking = self.built = True

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training or not self.threshold:
            return inputs
        size, seed = tf.size(inputs), replicas.next_seed(self.seeds)
        words = tf.random.stateless_uniform([size // 4 + 1], seed, None, None, tf.int32)
        draws = tf.reshape(tf.reshape(tf.bitcast(words, tf.uint8), [-1])[:size], tf.shape(inputs))
        kept = tf.cast(draws >= self.threshold, inputs.dtype)
        return inputs * (kept * (256 / (256 - self.threshold)))
