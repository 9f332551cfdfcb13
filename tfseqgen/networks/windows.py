"""A word's neighbours in running text, from -radius to radius but 0."""

from collections.abc import Callable

import tensorflow as tf

from tfseqgen.ops.gradients import custom_gradient
from tfseqgen.ops.rows import take_rows

_WORDS_A_BLOCK = 32


def neighbours(values: tf.Tensor, radius: int) -> list[tf.Tensor]:
    """Return a shifted copy of `values` [words, ...] for each offset, with zeros past the ends."""
    padded = _between_zeros(values, radius, radius)
    count = tf.shape(values)[0]
    return [padded[start : start + count] for start in _starts(radius)]


def window_mask(lines: tf.Tensor, radius: int) -> tf.Tensor:
    """Return [batch, length, 2 * radius]: 1 where a neighbour is in the word's line.

    `lines` [batch, length] numbers each word's line, and is 0 on padding.
    """
    lines = tf.transpose(tf.cast(lines, tf.int32))
    others = tf.stack(neighbours(lines, radius))
    return tf.transpose(tf.cast(tf.equal(others, lines) & (others > 0), tf.float32))


def window_sum(centres: tf.Tensor, contexts: tf.Tensor, in_window: tf.Tensor) -> tf.Tensor:
    """Sum relu(centre + context) over the neighbours `in_window`, for rows [words, width]."""
    radius = in_window.shape[1] // 2

    @custom_gradient
    def total(centres: tf.Tensor, contexts: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        pairs = zip(neighbours(contexts, radius), tf.unstack(in_window, axis=1), strict=True)
        terms = [tf.nn.relu(centres + context) * weight[:, None] for context, weight in pairs]

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            # A term that was not seen is 0, so the gate of the relu is the mask too.
            gated = [tf.raw_ops.ReluGrad(gradients=upstream, features=term) for term in terms]
            shifted = [
                _between_zeros(term_gradient, start, 2 * radius - start)
                for term_gradient, start in zip(gated, _starts(radius), strict=True)
            ]
            return tf.add_n(gated), tf.add_n(shifted)[radius:-radius]

        return tf.add_n(terms), gradient

    return total(centres, contexts)


def window_scores(
    centres: tf.Tensor, table: tf.Tensor, places: tf.Tensor, radius: int
) -> tf.Tensor:
    """Return each row of `centres` times its neighbours' rows of `table`, [words, 2 * radius].

    `places` [words] gives each word's row. A score past an end of the text means nothing.
    Blocks of words make this one matrix product, which is several times as quick as the copies.
    """
    count, width = tf.shape(centres)[0], centres.shape[1]
    size = max(_WORDS_A_BLOCK, 2 * radius)
    spare = -count % size
    centres = tf.reshape(tf.pad(centres, [[0, spare], [0, 0]]), [-1, size, width])
    places = tf.pad(places, [[radius, spare + radius]])
    places = tf.gather(places, tf.range(0, count, size)[:, None] + tf.range(size + 2 * radius))
    products = tf.matmul(centres, take_rows(table, places), transpose_b=True)
    # Rows that are read one longer than they were written have the band at their start.
    products = tf.pad(tf.reshape(products, [-1, size * (size + 2 * radius)]), [[0, 0], [0, size]])
    rows = tf.reshape(products, [-1, size + 2 * radius + 1])[:count]
    before, _, after, _ = tf.split(rows, [radius, 1, radius, size], axis=1)
    return tf.concat([before, after], axis=1)


def _starts(radius: int) -> list[int]:
    return [start for start in range(2 * radius + 1) if start != radius]


def _between_zeros(values: tf.Tensor, before: int, after: int) -> tf.Tensor:
    """`tf.pad` along the first axis, as a concatenation, which is quicker on a CPU."""
    rest = tf.unstack(tf.shape(values))[1:]
    head, tail = (tf.zeros([rows, *rest], values.dtype) for rows in (before, after))
    return tf.concat([head, values, tail], axis=0)
