"""One direction of a hidden Markov aligner, over sentences between a start and an end marker."""

import dataclasses
from typing import Self

import tensorflow as tf

from tfseqgen.losses.hidden_markov import Expectations, forward_backward

_LEAST_LOG_EMISSION = -40.0  # Keeps the products of forward-backward within float32.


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
        """`given` and `generated` are each side's masks: of its words, and of its end marker.

        The end markers are always linked, so that the last jump is scored like any other.
        """
        (given_words, given_end), (words, end) = given, generated
        emissions = tf.exp(tf.clip_by_value(log_emissions, _LEAST_LOG_EMISSION, 0.0))
        nulls = null_share * emissions[:, 0] * words + (1 - words - end)
        emissions *= _outer((1 - null_share) * given_words, words)
        expected = forward_backward(emissions + _outer(given_end, end), nulls, tf.exp(log_jumps))
        return cls(log_emissions, log_jumps, words, expected)

    def expected_log_joint(self, links: tf.Tensor) -> tf.Tensor:
        """What EM raises, but with these link posteriors. NULL gets what a word has left over."""
        links *= self.is_word[:, None]
        nulls = tf.nn.relu(self.is_word - tf.reduce_sum(links, axis=1))
        links = tf.concat([nulls[:, None], links[:, 1:]], axis=1)
        of_jumps = tf.reduce_sum(self.expected.jumps * self.log_jumps)
        return tf.reduce_sum(links * self.log_emissions) + of_jumps


def _outer(rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    return rows[..., None] * columns[:, None]
