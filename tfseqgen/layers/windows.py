"""A word's neighbours, as shifted copies of a sequence [batch, length, ...]."""

import tensorflow as tf


def neighbours(values: tf.Tensor, radius: int) -> list[tf.Tensor]:
    """One copy for each offset from -radius to radius but 0. Zeros stand past the ends."""
    rest = values.shape.rank - 2
    padded = tf.pad(values, [[0, 0], [radius, radius], *[[0, 0]] * rest])
    size = tf.shape(values)
    starts = [start for start in range(2 * radius + 1) if start != radius]
    copies = [tf.slice(padded, [0, start, *[0] * rest], size) for start in starts]
    return [tf.ensure_shape(copy, [None, None, *values.shape[2:]]) for copy in copies]


def window_mask(lines: tf.Tensor, radius: int) -> tf.Tensor:
    """[batch, length, 2 * radius]: 1 where that neighbour is in the word's line. Line 0 is padding."""
    lines = tf.cast(lines, tf.int32)
    others = tf.stack(neighbours(lines, radius), axis=2)
    return tf.cast(tf.equal(others, lines[..., None]) & (others > 0), tf.float32)
