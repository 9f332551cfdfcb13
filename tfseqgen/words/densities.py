"""Gaussians in the forms that train quickly. A log-density is an inner product,

    log N(z | loc, scale) = statistics(z) . natural_parameters(loc, scale)

so many of them are one matrix product. A scale has the shape of its location, or a last axis of 1
if it is spherical.
"""

import math

import tensorflow as tf

from tfseqgen.networks.gaussian_words import gaussian

_DISTINCT_DRAWS = 256


def natural_parameters(loc: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    precision, width = tf.math.reciprocal(tf.square(scale)), loc.shape[-1]
    weighted = loc * precision
    log_volume = width * (tf.reduce_mean(tf.math.log(scale), -1) + 0.5 * math.log(2 * math.pi))
    bias = -0.5 * tf.reduce_sum(weighted * loc, -1) - log_volume
    return tf.concat([weighted, -0.5 * precision, bias[..., None]], -1)


def statistics(z: tf.Tensor, *, spherical: bool, scale: tf.Tensor | None = None) -> tf.Tensor:
    """Return [z, z^2, 1] or, with a `scale`, their expectation under N(z, scale)."""
    squares = tf.square(z) if scale is None else tf.square(z) + tf.square(scale)
    sums = tf.reduce_sum(squares, -1, keepdims=True)
    return tf.concat([z, sums if spherical else squares, tf.ones_like(sums)], -1)


def kl_from_standard(loc: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    """Return KL(N(loc, scale) || N(0, I)). TFP would spread a spherical scale over every axis."""
    of_scale = tf.reduce_mean(0.5 * (tf.square(scale) - 1) - tf.math.log(scale), -1)
    return 0.5 * tf.reduce_sum(tf.square(loc), -1) + loc.shape[-1] * of_scale


def shared_noise(count: tf.Tensor, width: int, seed: tf.Tensor) -> tf.Tensor:
    """Draw standard normal rows. Words far apart share one, which biases no word's own terms."""
    draws = gaussian(tf.zeros([_DISTINCT_DRAWS, width]), 1.0).sample(seed=seed)
    return tf.gather(draws, tf.range(count) % _DISTINCT_DRAWS)
