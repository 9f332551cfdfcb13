"""A skip-gram's batch in two parts, which run side by side."""

from typing import NamedTuple

import tensorflow as tf

from tfseqgen.data.batching import Batch

_SIZE_STEP = 64  # Words. oneDNN compiles a kernel for each new size.


class Part(NamedTuple):
    """Some whole lines of a batch, of which the first `words` are no padding."""

    ids: tf.Tensor
    lines: tf.Tensor
    words: tf.Tensor
    beside: tf.Tensor | None = None


def in_two(batch: Batch, share: float) -> list[Part]:
    """Cut a batch at the end of the line that completes a `share` of its words."""
    lines = batch["lines"]
    place = tf.cast(share * tf.cast(tf.size(lines), tf.float32), tf.int32)
    cut = tf.reduce_sum(tf.searchsorted(lines, lines[place : place + 1], side="right"))
    parts = []
    for rows in (slice(None, cut), slice(cut, None)):
        words = tf.size(lines[rows])
        spare = [[0, _SIZE_STEP - words % _SIZE_STEP], [0, 0]]
        padded = {name: tf.pad(x[rows], spare[: x.shape.rank]) for name, x in batch.items()}
        parts.append(Part(words=words, **padded))
    return parts
