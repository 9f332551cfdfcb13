"""Products of many small matrices, by an op that oneDNN leaves alone, since it is slow at them."""

import tensorflow as tf


def product(x: tf.Tensor, y: tf.Tensor, *, adj_y: bool = False) -> tf.Tensor:
    """Multiply two batches of matrices, with `adj_y` after transposing the second."""
    if x.dtype == tf.float16:  # A CPU has no such kernel.
        return tf.raw_ops.BatchMatMulV2(x=x, y=y, adj_y=adj_y)
    return tf.raw_ops.BatchMatMulV3(x=x, y=y, Tout=x.dtype, adj_y=adj_y)


def times(matrices: tf.Tensor, vectors: tf.Tensor, *, transposed: bool = False) -> tf.Tensor:
    """Multiply each matrix [..., m, n], or its transpose, by its vector."""
    if transposed:  # As a row on the left, which is the quickest form.
        return tf.squeeze(product(tf.expand_dims(vectors, -2), matrices), -2)
    return tf.squeeze(product(matrices, tf.expand_dims(vectors, -1)), -1)
