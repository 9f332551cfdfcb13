"""The output layer as decoding uses it, with as few passes over the vocabulary as can be."""

from collections.abc import Callable

import tensorflow as tf

from tfseqgen.layers.packing import MASKED
from tfseqgen.samplers.blocks import BLOCK
from tfseqgen.text import PADDING_ID, UNKNOWN_ID


def next_token_predictor(table: tf.Tensor, bias: tf.Tensor) -> Callable[..., tf.Tensor]:
    """A function from hidden states [rows, width] to log-probabilities, for a sampler.

    Its second argument, [rows, 1] or [rows, 0], holds the token that a row must write, or padding.
    Tokens that may not be written are masked after the softmax, so the rest keep the model's own
    log-probabilities. The columns are padded to the samplers' blocks.
    """
    spare = [[0, -table.shape[0] % BLOCK]]
    bias = tf.pad(bias, spare, constant_values=MASKED)
    kernel = tf.concat([tf.transpose(tf.pad(table, [*spare, [0, 0]])), bias[None]], axis=0)
    columns = kernel.shape[1]

    def predict(hidden: tf.Tensor, due: tf.Tensor) -> tf.Tensor:
        hidden = tf.pad(tf.cast(hidden, tf.float32), [[0, 0], [0, 1]], constant_values=1)
        log_probs = tf.nn.log_softmax(hidden @ kernel)

        def hide_unknown() -> tf.Tensor:
            rows = tf.range(tf.shape(hidden)[0])
            cells = tf.stack([rows, tf.fill(tf.shape(rows), UNKNOWN_ID)], axis=1)
            return tf.tensor_scatter_nd_update(log_probs, cells, tf.fill(tf.shape(rows), MASKED))

        def follow_prefix() -> tf.Tensor:
            ids = tf.range(columns)
            allowed = tf.where(due > PADDING_ID, tf.equal(ids, due), tf.not_equal(ids, UNKNOWN_ID))
            return tf.where(allowed, log_probs, MASKED)

        masked = tf.cond(tf.size(due) > 0, follow_prefix, hide_unknown)
        return tf.ensure_shape(masked, [None, columns])

    return predict
