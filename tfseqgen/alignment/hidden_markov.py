"""A hidden Markov aligner's jumps, sums and terms, over sentences between two markers."""

import dataclasses
from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from tfseqgen.data.ids import END_ID
from tfseqgen.errors import require_count
from tfseqgen.ops.products import product, times

_TINY = 1e-30
_NULL_SHARE = 0.08
_LEAST_LOG_EMISSION = -40.0  # Keeps the products of forward-backward within float32.
_IMPOSSIBLE = -1e9
# Slows what each word learns of its own jumps, beside what all words share.
_WORDS_SHARE = 0.06


class JumpPrior(keras.layers.Layer):
    """Models where the next word comes from, given where the last one did (Vogel et al., 1996).

    The logit of a jump depends on its length, and on the word that it leaves (He, 2007). All jumps
    past `max_jump` one way share a logit. It starts out uniform, which is IBM Model 1.
    """

    def __init__(self, width: int, max_jump: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.max_jump = require_count("max_jump", max_jump)
        self.logits = keras.layers.Dense(2 * max_jump + 1, kernel_initializer="zeros")
        self.logits.build((None, width))
        self.built = True

    def call(self, vectors: tf.Tensor) -> tf.Tensor:
        """Return each word's logits for the lengths from -max_jump to max_jump."""
        return self.logits(_WORDS_SHARE * vectors)

    def log_probs(self, logits: tf.Tensor, reachable: tf.Tensor) -> tf.Tensor:
        """Return log P(k | i) [batch, i, k], from each position's logits and a mask [batch, k]."""
        positions = tf.range(tf.shape(logits)[1])
        lengths = tf.clip_by_value(positions - positions[:, None], -self.max_jump, self.max_jump)
        # A product with a constant is far quicker than a gather, forwards and backwards.
        choices = tf.one_hot(lengths + self.max_jump, 2 * self.max_jump + 1, axis=1)
        logits = tf.transpose(product(tf.transpose(logits, [1, 0, 2]), choices), [1, 0, 2])
        return tf.nn.log_softmax(logits + tf.where(reachable, 0.0, _IMPOSSIBLE)[:, None])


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


@dataclasses.dataclass(frozen=True)
class Direction:
    """How the words j of one side come from the positions i of the other. Position 0 is NULL."""

    log_emissions: tf.Tensor  # [batch, i, j]
    log_jumps: tf.Tensor  # [batch, i, i]
    is_word: tf.Tensor  # [batch, j]
    expected: Expectations

    @classmethod
    def infer(
        cls, log_emissions: tf.Tensor, log_jumps: tf.Tensor, given: tf.Tensor, generated: tf.Tensor
    ) -> Self:
        """Run forward-backward for one direction.

        `given` and `generated` are each side's padded places among its words, with the markers.

        The end markers are always linked, so that the last jump is scored like any other.
        """
        (given_words, given_end), (words, end) = _masks(given), _masks(generated)
        emissions = tf.exp(tf.clip_by_value(log_emissions, _LEAST_LOG_EMISSION, 0.0))
        nulls = _NULL_SHARE * emissions[:, 0] * words + (1 - words - end)
        emissions *= _outer((1 - _NULL_SHARE) * given_words, words)
        expected = forward_backward(emissions + _outer(given_end, end), nulls, tf.exp(log_jumps))
        return cls(log_emissions, log_jumps, words, expected)

    def expected_log_joint(self, links: tf.Tensor) -> tf.Tensor:
        """Return EM's objective under these link posteriors. NULL gets what a word has left."""
        links *= self.is_word[:, None]
        nulls = tf.nn.relu(self.is_word - tf.reduce_sum(links, axis=1))
        links = tf.concat([nulls[:, None], links[:, 1:]], axis=1)
        of_jumps = tf.reduce_sum(self.expected.jumps * self.log_jumps)
        return tf.reduce_sum(links * self.log_emissions) + of_jumps


def _masks(places: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the masks of a side's words, and of its end marker."""
    return tf.cast(places > END_ID, tf.float32), tf.cast(tf.equal(places, END_ID), tf.float32)


def _outer(rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    return rows[..., None] * columns[:, None]
