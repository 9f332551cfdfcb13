"""Searches over a vocabulary in two stages: first among blocks of tokens, then inside a few.

Reducing a block is vectorised, while TensorFlow's top-k and cumulative sum go token by token.
"""

from __future__ import annotations

from tfseqgen.ops.deferred import tf

BLOCK = 64


def top_k(values: tf.Tensor, k: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the `k` largest of each row and their columns, with -inf where a row has fewer."""
    blocks = _in_blocks(values, -float("inf"), at_least=k)
    if k >= blocks.shape[1]:
        return tuple(tf.math.top_k(tf.reshape(blocks, [-1, blocks.shape[1] * BLOCK]), k))
    _, best = tf.math.top_k(tf.reduce_max(blocks, axis=2), k)
    candidates = tf.reshape(tf.gather(blocks, best, batch_dims=1), [-1, k * BLOCK])
    largest, places = tf.math.top_k(candidates, k)
    return largest, tf.gather(best, places // BLOCK, batch_dims=1) * BLOCK + places % BLOCK


def draw(weights: tf.Tensor, uniforms: tf.Tensor) -> tf.Tensor:
    """Draw a column of each row, in proportion to its weight, from two uniforms in (0, 1]."""
    blocks = _in_blocks(weights, 0.0)
    block = _invert_cdf(tf.reduce_sum(blocks, axis=2), uniforms[:, :1])
    return block * BLOCK + _invert_cdf(tf.gather(blocks, block, batch_dims=1), uniforms[:, 1:])


def _invert_cdf(weights: tf.Tensor, uniforms: tf.Tensor) -> tf.Tensor:
    running = tf.cumsum(weights, axis=1)
    return tf.searchsorted(running, uniforms * running[:, -1:])[:, 0]


def _in_blocks(values: tf.Tensor, filler: float, at_least: int = 1) -> tf.Tensor:
    count = -(-max(values.shape[1], at_least) // BLOCK)
    if spare := count * BLOCK - values.shape[1]:
        values = tf.pad(values, [[0, 0], [0, spare]], constant_values=filler)
    return tf.reshape(values, [-1, count, BLOCK])
