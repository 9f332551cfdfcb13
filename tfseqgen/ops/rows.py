"""Picking and joining the rows of tensors."""

from __future__ import annotations

from typing import Any

from tfseqgen.ops.deferred import tf


def take_rows(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`tf.gather` with a dense gradient: Keras's optimizers mishandle repeated sparse rows."""
    return tf.gather(tf.reshape(values, tf.shape(values)), rows)


def select_rows(nest: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), nest)


def select_rows_if(is_needed: tf.Tensor, nest: Any, rows: tf.Tensor) -> Any:
    """`select_rows`, only if needed: copying a decoder's state costs as much as attending to it."""
    return tf.cond(is_needed, lambda: select_rows(nest, rows), lambda: nest)


def stack_padded(batches: list[tf.Tensor]) -> tf.Tensor:
    """Join batches [rows, length, ...] into one, padded with zeros to the longest."""
    length = tf.reduce_max([tf.shape(batch)[1] for batch in batches])
    rest = [[0, 0]] * (batches[0].shape.rank - 2)
    padded = [tf.pad(x, [[0, 0], [0, length - tf.shape(x)[1]], *rest]) for x in batches]
    return tf.ensure_shape(tf.concat(padded, axis=0), [None, None, *batches[0].shape[2:]])
