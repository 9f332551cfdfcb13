"""A Gaussian's log-density as an inner product, so that many of them are one matrix product:

    log N(z | loc, scale) = statistics(z) . weights + bias

A scale has the shape of its location, or a last axis of 1 if it is spherical.
"""

import math

import tensorflow as tf


def natural_parameters(loc: tf.Tensor, scale: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The weights [..., statistics] and the bias [...]."""
    precision, width = tf.math.reciprocal(tf.square(scale)), loc.shape[-1]
    weighted = loc * precision
    log_volume = width * (tf.reduce_mean(tf.math.log(scale), -1) + 0.5 * math.log(2 * math.pi))
    bias = -0.5 * tf.reduce_sum(weighted * loc, -1) - log_volume
    return tf.concat([weighted, -0.5 * precision], -1), bias


def statistics(z: tf.Tensor, *, spherical: bool, scale: tf.Tensor | None = None) -> tf.Tensor:
    """[z, z^2], or with a `scale` their expectation under N(z, scale)."""
    squares = tf.square(z) if scale is None else tf.square(z) + tf.square(scale)
    return tf.concat([z, tf.reduce_sum(squares, -1, keepdims=True) if spherical else squares], -1)
