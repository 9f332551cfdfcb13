"""The terms of a hidden Markov aligner, over sentences between a start and an end marker."""

import dataclasses
from collections.abc import Callable
from typing import Self

import tensorflow as tf

from tfseqgen.alignment.hidden_markov import Expectations, forward_backward
from tfseqgen.ops.gradients import custom_gradient
from tfseqgen.ops.products import times

_LEAST_LOG_EMISSION = -40.0  # Keeps the products of forward-backward within float32.
_LARGEST_SCORE = 60.0


@dataclasses.dataclass(frozen=True)
class Direction:
    """How the words j of one side come from the positions i of the other. Position 0 is NULL."""

    log_emissions: tf.Tensor  # [batch, i, j]
    log_jumps: tf.Tensor  # [batch, i, i]
    is_word: tf.Tensor  # [batch, j]
    expected: Expectations

    @classmethod
    def infer(
        cls,
        log_emissions: tf.Tensor,
        log_jumps: tf.Tensor,
        given: tuple[tf.Tensor, tf.Tensor],
        generated: tuple[tf.Tensor, tf.Tensor],
        null_share: float,
    ) -> Self:
        """Run forward-backward for one direction.

        `given` and `generated` are each side's masks: of its words, and of its end marker.

        The end markers are always linked, so that the last jump is scored like any other.
        """
        (given_words, given_end), (words, end) = given, generated
        emissions = tf.exp(tf.clip_by_value(log_emissions, _LEAST_LOG_EMISSION, 0.0))
        nulls = null_share * emissions[:, 0] * words + (1 - words - end)
        emissions *= _outer((1 - null_share) * given_words, words)
        expected = forward_backward(emissions + _outer(given_end, end), nulls, tf.exp(log_jumps))
        return cls(log_emissions, log_jumps, words, expected)

    def expected_log_joint(self, links: tf.Tensor) -> tf.Tensor:
        """Return EM's objective under these link posteriors. NULL gets what a word has left."""
        links *= self.is_word[:, None]
        nulls = tf.nn.relu(self.is_word - tf.reduce_sum(links, axis=1))
        links = tf.concat([nulls[:, None], links[:, 1:]], axis=1)
        of_jumps = tf.reduce_sum(self.expected.jumps * self.log_jumps)
        return tf.reduce_sum(links * self.log_emissions) + of_jumps


@custom_gradient
def two_way_log_normalizers(
    u: tf.Tensor, u_biases: tf.Tensor, v: tf.Tensor, v_biases: tf.Tensor
) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable]:
    """Return log sum_j exp(u_i . v_j + v_bias_j) for each i, and the same over i for each j.

    One matrix of exponentials serves both, and their gradient.
    """
    terms = tf.exp(tf.minimum(tf.matmul(u, v, transpose_b=True), _LARGEST_SCORE))
    u_weights, v_weights = tf.exp(u_biases), tf.exp(v_biases)
    over_v, over_u = times(terms, v_weights), times(terms, u_weights, transposed=True)

    def gradient(of_u: tf.Tensor, of_v: tf.Tensor) -> tuple[tf.Tensor, ...]:
        of_u, of_v = of_u / over_v, of_v / over_u
        by_score = terms * (tf.stack([of_u, u_weights], axis=1) @ tf.stack([v_weights, of_v]))
        return (
            by_score @ v,
            u_weights * times(terms, of_v),
            tf.matmul(by_score, u, transpose_a=True),
            v_weights * times(terms, of_u, transposed=True),
        )

    return (tf.math.log(over_v), tf.math.log(over_u)), gradient


def _outer(rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    return rows[..., None] * columns[:, None]
