"""The likelihood of chosen words under a softmax."""

from collections.abc import Callable

import tensorflow as tf

# Slices this wide keep a usual batch's logits in the cache, and run side by side.
_WORDS_A_SLICE = 2048
_MOST_SLICES = 16


def softmax_log_likelihood(
    hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor, targets: tf.Tensor
) -> tf.Tensor:
    """log softmax(hidden table^T + bias)[target], for each row.

    Args:
        hidden: [tokens, width]
        table: [vocabulary, width]
        bias: [vocabulary]
        targets: ids, [tokens]
    """
    tf.debugging.assert_shapes([(hidden, "NW"), (table, "VW"), (bias, "V"), (targets, "N")])
    # The bias becomes one more column, which saves two passes over the logits.
    hidden = tf.pad(hidden, [[0, 0], [0, 1]], constant_values=1)
    table = tf.concat([table, bias[:, None]], axis=1)
    size = table.shape[0]
    count = min(-(-size // _WORDS_A_SLICE), _MOST_SLICES)
    sizes = [(size + index) // count for index in range(count)]
    kernels = tf.split(tf.transpose(table), sizes, axis=1)  # The quicker way round for matmul.
    parts = tf.stack([_log_sum_exp(hidden, kernel) for kernel in kernels])
    return tf.reduce_sum(hidden * take_rows(table, targets), 1) - tf.reduce_logsumexp(parts, 0)


@tf.custom_gradient
def _log_sum_exp(hidden: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """The logits dominate a small model's time, so the gradient makes no second such matrix."""
    logits = hidden @ kernel
    peak = tf.reduce_max(logits, axis=1, keepdims=True)
    weights = tf.exp(logits - peak)
    total = tf.reduce_sum(weights, axis=1, keepdims=True)

    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        scale = upstream[:, None] / total
        by_hidden = tf.matmul(weights, kernel, transpose_b=True) * scale
        return by_hidden, tf.matmul(hidden * scale, weights, transpose_a=True)

    return (peak + tf.math.log(total))[:, 0], gradient


def take_rows(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`tf.gather` with a dense gradient: Keras's optimizers mishandle repeated sparse rows."""
    return tf.gather(tf.reshape(values, tf.shape(values)), rows)
