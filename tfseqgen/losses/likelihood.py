"""The likelihood of chosen words under a softmax."""

from collections.abc import Callable

import tensorflow as tf


def softmax_log_likelihood(
    hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor, targets: tf.Tensor
) -> tf.Tensor:
    """log softmax(hidden table^T + bias)[target], for each row.

    The [tokens, vocabulary] matrix dominates a small model's time and memory. The gradient is
    written out so that one such matrix is made, and is then only multiplied.

    Args:
        hidden: [tokens, width]
        table: [vocabulary, width]
        bias: [vocabulary]
        targets: ids, [tokens]
    """
    tf.debugging.assert_shapes(
        [(hidden, "NW"), (table, "VW"), (bias, "V"), (targets, "N")],
    )

    @tf.custom_gradient
    def log_normalizer(
        hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor
    ) -> tuple[tf.Tensor, Callable]:
        logits = tf.nn.bias_add(tf.matmul(hidden, table, transpose_b=True), bias)
        peak = tf.reduce_max(logits, axis=1, keepdims=True)
        weights = tf.exp(logits - peak)
        total = tf.reduce_sum(weights, axis=1, keepdims=True)

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
            scale = upstream[:, None] / total
            return (
                tf.matmul(weights, table) * scale,
                tf.matmul(weights, hidden * scale, transpose_a=True),
                tf.matmul(scale, weights, transpose_a=True)[0],
            )

        return (peak + tf.math.log(total))[:, 0], gradient

    chosen = tf.reduce_sum(hidden * take_rows(table, targets), axis=1) + take_rows(bias, targets)
    return chosen - log_normalizer(hidden, table, bias)


def take_rows(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`tf.gather` with a dense gradient: Keras's optimizers mishandle repeated sparse rows."""
    return tf.gather(tf.reshape(values, tf.shape(values)), rows)
