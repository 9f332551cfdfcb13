from typing import Any

import keras
import tensorflow as tf

SMALLEST_SCALE = 1e-3
Parameters = tuple[tf.Tensor, tf.Tensor]  # A location and a scale.


def positive_scale(raw: tf.Tensor) -> tf.Tensor:
    """Return softplus(raw), with a floor under which a KL could overflow."""
    return tf.nn.softplus(raw) + SMALLEST_SCALE


class GaussianHead(keras.layers.Layer):
    """Maps vectors to a Gaussian's location and scale. A spherical one has a single scale."""

    def __init__(self, inputs: int, latent_dim: int, *, spherical: bool = False, **kwargs: Any):
        super().__init__(**kwargs)
        self.to_loc = keras.layers.Dense(latent_dim)
        self.to_scale = keras.layers.Dense(
            1 if spherical else latent_dim, kernel_initializer="zeros"
        )
        for layer in (self.to_loc, self.to_scale):
            layer.build((None, inputs))
        self.built = True

    def call(self, hidden: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.to_loc(hidden), positive_scale(self.to_scale(hidden))
