"""The map between our ids and a checkpoint's.

Ours are the checkpoint's plus four, since 0 to 3 are reserved. The one exception is its end token,
which is `END_ID`, so that its output row counts once. Its padding, start and unknown tokens stay
ordinary ones, which the model may write, as it may in Transformers.
"""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import END_ID, SPECIAL_TOKENS
from tfseqgen.ops.softmax import MASKED

RESERVED = len(SPECIAL_TOKENS)


@dataclasses.dataclass(frozen=True, kw_only=True)
class IdMap:
    """The checkpoint's number of rows, and the ids that embed our four reserved ones."""

    rows: int
    padding: int
    start: int
    end: int
    unknown: int

    @property
    def reserved(self) -> list[int]:
        return [self.padding, self.start, self.end, self.unknown]

    def ours(self, theirs: Any) -> np.ndarray:
        theirs = np.asarray(theirs, np.int32)
        return np.where(theirs == self.end, END_ID, theirs + RESERVED).astype(np.int32)

    def theirs(self, ours: Any) -> np.ndarray:
        ours = np.asarray(ours, np.int32)
        return np.where(ours < RESERVED, np.take(self.reserved, ours, mode="clip"), ours - RESERVED)

    def our_tensor(self, theirs: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.equal(theirs, self.end), END_ID, theirs + RESERVED)

    def their_tensor(self, ours: tf.Tensor) -> tf.Tensor:
        ours = tf.cast(ours, tf.int32)
        reserved = tf.gather(self.reserved, tf.minimum(ours, RESERVED - 1))
        return tf.where(ours < RESERVED, reserved, ours - RESERVED)

    def our_columns(self, logits: tf.Tensor, spare: int = 0) -> tf.Tensor:
        """Reorder logits [rows, the checkpoint's ids] as ours, and add `spare` masked columns."""

        def masked(count: int) -> tf.Tensor:
            return tf.fill([tf.shape(logits)[0], count], MASKED)

        before, end, after = tf.split(logits, [self.end, 1, self.rows - self.end - 1], axis=1)
        parts = [masked(END_ID), end, masked(RESERVED - END_ID - 1), before, masked(1), after]
        columns = tf.concat([*parts, masked(spare)], axis=1)
        return tf.ensure_shape(columns, [None, RESERVED + self.rows + spare])
