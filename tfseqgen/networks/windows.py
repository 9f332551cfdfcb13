"""A word's neighbours, as shifted copies of a sequence [batch, length, ...]."""

import tensorflow as tf

from tfseqgen.ops.rows import take_rows

_WORDS_A_BLOCK = 32


def neighbours(values: tf.Tensor, radius: int) -> list[tf.Tensor]:
    """One copy for each offset from -radius to radius but 0. Zeros stand past the ends."""
    rest = values.shape.rank - 2
    padded = tf.pad(values, [[0, 0], [radius, radius], *[[0, 0]] * rest])
    size = tf.shape(values)
    starts = [start for start in range(2 * radius + 1) if start != radius]
    copies = [tf.slice(padded, [0, start, *[0] * rest], size) for start in starts]
    return [tf.ensure_shape(copy, [None, None, *values.shape[2:]]) for copy in copies]


def window_mask(lines: tf.Tensor, radius: int) -> tf.Tensor:
    """[batch, length, 2 * radius]: 1 where a neighbour is in the word's line. 0 is no line."""
    lines = tf.cast(lines, tf.int32)
    others = tf.stack(neighbours(lines, radius), axis=2)
    return tf.cast(tf.equal(others, lines[..., None]) & (others > 0), tf.float32)


def window_scores(centres: tf.Tensor, contexts: tf.Tensor, radius: int) -> tf.Tensor:
    """[words, 2 * radius]: each row of `centres` times its neighbours' rows of `contexts`.

    Blocks of words make this one matrix product, which is several times as quick as the copies.
    """
    count, width = tf.shape(centres)[0], centres.shape[1]
    size = max(_WORDS_A_BLOCK, 2 * radius)
    spare = -count % size
    centres = tf.reshape(tf.pad(centres, [[0, spare], [0, 0]]), [-1, size, width])
    contexts = tf.pad(contexts, [[radius, spare + radius], [0, 0]])
    contexts = take_rows(contexts, tf.range(0, count, size)[:, None] + tf.range(size + 2 * radius))
    products = tf.matmul(centres, contexts, transpose_b=True)
    # Rows that are read one longer than they were written have the band at their start.
    products = tf.pad(tf.reshape(products, [-1, size * (size + 2 * radius)]), [[0, 0], [0, size]])
    rows = tf.reshape(products, [-1, size + 2 * radius + 1])[:count]
    before, _, after, _ = tf.split(rows, [radius, 1, radius, size], axis=1)
    return tf.concat([before, after], axis=1)
