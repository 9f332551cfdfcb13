"""Root-mean-square normalisation, for layers that compute in Keras's policy."""

from typing import Any

import keras
import tensorflow as tf


def unit_rms(inputs: tf.Tensor) -> tf.Tensor:
    """Return x / rms(x) along the last axis."""
    exact = tf.cast(inputs, tf.float32)
    mean_square = tf.reduce_sum(tf.square(exact), axis=-1, keepdims=True) / inputs.shape[-1]
    return tf.cast(exact * tf.math.rsqrt(mean_square + 1e-6), inputs.dtype)


class RootMeanSquareNorm(keras.layers.Layer):
    """`unit_rms` with a learned scale."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = self.add_weight(name="scale", shape=(width,), initializer="ones")
        self.supports_masking = self.built = True

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return unit_rms(inputs) * tf.convert_to_tensor(self.scale)
