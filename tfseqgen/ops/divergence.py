"""The KL divergence between two softmaxes, without ever holding all their logits."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfseqgen.ops.gradients import custom_gradient

_TOKENS_A_CHUNK = 128


class Logits(NamedTuple):
    """Stands for hidden table^T + bias."""

    hidden: tf.Tensor  # [tokens, width]
    table: tf.Tensor  # [vocabulary, width]
    bias: tf.Tensor  # [vocabulary]

    def log_probs(self, rows: slice) -> tf.Tensor:
        return tf.nn.log_softmax(
            tf.matmul(self.hidden[rows], self.table, transpose_b=True) + self.bias
        )


def softmax_kl(student: Logits, teacher: Logits, *, reverse: bool = False) -> tf.Tensor:
    """Return KL(teacher || student) for each token, or with `reverse` KL(student || teacher).

    With p for the teacher and q for the student, the gradient by the student's logits is q - p, or
    in reverse q (log q - log p - KL). The teacher gets none.
    """
    teacher, count = Logits(*map(tf.stop_gradient, teacher)), tf.shape(student.hidden)[0]
    chunks = -(-count // _TOKENS_A_CHUNK)

    def of_chunk(logits: Logits, number: tf.Tensor) -> tuple[slice, tf.Tensor, tf.Tensor]:
        rows = slice(number * _TOKENS_A_CHUNK, (number + 1) * _TOKENS_A_CHUNK)
        log_q, log_p = logits.log_probs(rows), teacher.log_probs(rows)
        q, p = tf.exp(log_q), tf.exp(log_p)
        if not reverse:
            return rows, tf.reduce_sum(p * (log_p - log_q), axis=1), q - p
        kl = tf.reduce_sum(q * (log_q - log_p), axis=1)
        return rows, kl, q * (log_q - log_p - kl[:, None])

    def in_turn(step: Callable, *totals: tf.Tensor) -> list:
        parts = tf.TensorArray(tf.float32, chunks, infer_shape=False)
        state = tf.while_loop(
            lambda n, *_: n < chunks, step, (0, parts, *totals), parallel_iterations=1
        )
        return [state[1].concat(), *state[2:]]

    @custom_gradient
    def divergence(*inputs: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        logits = Logits(*map(tf.stop_gradient, inputs))

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            def step(
                number: tf.Tensor, parts: tf.TensorArray, by_table: tf.Tensor, by_bias: tf.Tensor
            ) -> tuple:
                rows, _, by_logit = of_chunk(logits, number)
                by_logit *= upstream[rows, None]
                by_table += tf.matmul(by_logit, logits.hidden[rows], transpose_a=True)
                by_bias += tf.reduce_sum(by_logit, axis=0)
                return number + 1, parts.write(number, by_logit @ logits.table), by_table, by_bias

            by_hidden, *rest = in_turn(
                step, tf.zeros_like(logits.table), tf.zeros_like(logits.bias)
            )
            return [tf.reshape(by_hidden, tf.shape(logits.hidden)), *rest]

        (kl,) = in_turn(lambda n, parts: (n + 1, parts.write(n, of_chunk(logits, n)[1])))
        return tf.reshape(kl, [-1]), gradient

    return divergence(*student)
