"""The rows of a ragged tensor's values."""

import tensorflow as tf


def rows_of_values(ragged: tf.RaggedTensor) -> tf.Tensor:
    """Return `value_rowids()`, which itself would fill a mask of [rows, the longest row]."""
    limits = ragged.row_limits()
    values = tf.range(ragged.row_splits[-1])
    return tf.searchsorted(limits, values, side="right", out_type=limits.dtype)
