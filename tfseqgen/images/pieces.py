"""Running a network on a few images at a time, so that their activations stay in the cache."""

from collections.abc import Callable

import tensorflow as tf


def in_pieces(
    features_of: Callable[[tf.Tensor], tf.Tensor], images: tf.Tensor, *, at_once: int, width: int
) -> tf.Tensor:
    """Return the features of all the images, [count, width], computed `at_once` at a time."""

    def step(start: tf.Tensor, features: tf.TensorArray) -> tuple:
        piece = features_of(images[start : start + at_once])
        return start + at_once, features.write(start // at_once, piece)

    count = tf.shape(images)[0]
    pieces = -(-count // at_once)
    empty = tf.TensorArray(tf.float32, pieces, infer_shape=False, element_shape=[None, width])
    _, filled = tf.while_loop(
        lambda start, _: start < count, step, (0, empty), parallel_iterations=2
    )
    return filled.concat()
