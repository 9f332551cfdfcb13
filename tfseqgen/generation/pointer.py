from typing import Any

import keras
import tensorflow as tf

from tfseqgen.data.ids import END_ID, UNKNOWN_ID
from tfseqgen.networks.attention import projection
from tfseqgen.ops.rows import take_rows
from tfseqgen.ops.softmax import MASKED


class Pointer(keras.layers.Layer):
    """The logit of copying each place of a source, [rows, length, source]."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.query = projection(width, width, "query")
        self.supports_masking = self.built = True

    def call(self, hidden: tf.Tensor, memory: tf.Tensor, source_ids: tf.Tensor) -> tf.Tensor:
        scores = tf.cast(tf.matmul(self.query(hidden), memory, transpose_b=True), tf.float32)
        may_copy = tf.equal(source_ids, END_ID) | (source_ids > UNKNOWN_ID)
        return tf.where(may_copy[:, None], scores * self.width**-0.5, MASKED)


def add_copies(logits: tf.Tensor, scores: tf.Tensor, source_ids: tf.Tensor) -> tf.Tensor:
    """log(exp(logit) + the sum of exp(score) over the places that hold the token).

    Args:
        logits: [..., tokens]
        scores: [..., source]
        source_ids: that broadcast to the scores
    """
    flat, size = tf.reshape(logits, [-1]), tf.shape(logits)[-1]
    starts = tf.reshape(tf.range(0, tf.size(flat), size), tf.shape(logits)[:-1])
    cells, kinds = tf.unique(tf.reshape(starts[..., None] + source_ids, [-1]))
    own, scores, count = take_rows(flat, cells), tf.reshape(scores, [-1]), tf.size(cells)
    peak = tf.stop_gradient(tf.maximum(own, tf.math.unsorted_segment_max(scores, kinds, count)))
    copied = tf.math.unsorted_segment_sum(tf.exp(scores - tf.gather(peak, kinds)), kinds, count)
    merged = peak + tf.math.log(tf.exp(own - peak) + copied)
    return tf.reshape(tf.tensor_scatter_nd_update(flat, cells[:, None], merged), tf.shape(logits))
