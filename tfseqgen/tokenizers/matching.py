"""Finding the tokens of one batch of texts in the same rows of another."""

import tensorflow as tf


def first_match(
    keys: tf.Tensor, key_rows: tf.Tensor, queries: tf.Tensor, query_rows: tf.Tensor
) -> tf.Tensor:
    """Return, for each query, the index of the first equal key in its row, or the number of keys.

    Keys and queries are flat vectors of strings, each with the number of its row in the batch.

    >>> first_match(["a", "b", "b"], [0, 1, 1], ["b", "b"], [1, 0]).numpy().tolist()
    [1, 3]
    """
    rows = tf.strings.as_string(tf.concat([key_rows, query_rows], 0))
    distinct, ids = tf.unique(rows + " " + tf.concat([keys, queries], 0))
    count = tf.size(keys)
    first = tf.math.unsorted_segment_min(tf.range(count), ids[:count], tf.size(distinct))
    return tf.minimum(tf.gather(first, ids[count:]), count)
