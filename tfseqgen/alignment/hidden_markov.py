"""Forward-backward for word alignment."""

from typing import NamedTuple

import tensorflow as tf

from tfseqgen.ops.products import product, times

_TINY = 1e-30


class Expectations(NamedTuple):
    """A hidden Markov model's sums over all alignments. No gradient flows through them."""

    log_likelihood: tf.Tensor  # [batch]
    links: tf.Tensor  # P(word j came from position i), [batch, positions, words]
    jumps: tf.Tensor  # The expected number of jumps from i to k, [batch, positions, positions]


def forward_backward(emissions: tf.Tensor, nulls: tf.Tensor, jumps: tf.Tensor) -> Expectations:
    """Sum over all the alignments of each pair.

    A walk starts at position 0. For each word it jumps and emits, or stays and leaves the word
    to NULL, which so remembers the position (Och and Ney, 2003):

        alpha_j(k) = sum_i alpha_j-1(i) jumps(i, k) emissions(k, j) + alpha_j-1(k) nulls(j)

    A word with emissions of 0 and a null of 1, such as padding, changes nothing.

    Args:
        emissions: P(not NULL) P(word j | position i), [batch, positions, words]
        nulls: P(NULL) P(word j | NULL), [batch, words]
        jumps: P(position k | position i), [batch, positions, positions]
    """
    tf.debugging.assert_shapes([(emissions, "BIJ"), (nulls, "BJ"), (jumps, "BII")])
    emissions = tf.stop_gradient(tf.transpose(emissions, [2, 0, 1]))
    nulls = tf.stop_gradient(tf.transpose(nulls)[..., None])
    jumps = tf.stop_gradient(jumps)

    def forward(state: tuple, word: tuple) -> tuple:
        alpha, (emission, null) = state[0], word
        arrived = times(jumps, alpha, transposed=True) * emission
        after = arrived + alpha * null
        total = tf.reduce_sum(after, axis=1, keepdims=True) + _TINY
        return after / total, arrived, total

    def backward(beta: tf.Tensor, word: tuple) -> tf.Tensor:
        emission, null = word
        before = times(jumps, emission * beta) + beta * null
        return before / (tf.reduce_max(before, axis=1, keepdims=True) + _TINY)

    ones = tf.ones_like(emissions[0])
    start = ones * tf.one_hot(0, tf.shape(ones)[1], dtype=ones.dtype)
    # Each pass has its own scale, so that the two can run side by side.
    alphas, arrivals, totals = tf.scan(forward, (emissions, nulls), (start, ones, ones[:, :1]))
    betas = tf.scan(backward, (emissions, nulls), ones, reverse=True)
    betas = tf.concat([betas[1:], ones[None]], axis=0)
    betas /= tf.reduce_sum(alphas * betas, axis=2, keepdims=True) * totals + _TINY
    departures = tf.transpose(tf.concat([start[None], alphas[:-1]], axis=0), [1, 2, 0])
    return Expectations(
        tf.reduce_sum(tf.math.log(totals), axis=[0, 2]),
        tf.transpose(arrivals * betas, [1, 2, 0]),
        jumps * product(departures, tf.transpose(emissions * betas, [1, 0, 2])),
    )
