from typing import NamedTuple

import tensorflow as tf

from tfseqgen.tokenizers.matching import first_match


class Parts(NamedTuple):
    """A batch of texts in one flat run of parts: what lies between spans, and spans, by turns."""

    values: tf.Tensor
    is_span: tf.Tensor
    rows: tf.Tensor
    row_splits: tf.Tensor

    @classmethod
    def of(cls, texts: tf.Tensor, pattern: str) -> "Parts":
        # Normalised text holds no line feed, so one can part them.
        parts = tf.strings.split(tf.strings.regex_replace(texts, pattern, "\n\\0\n"), "\n")
        rows = parts.value_rowids()
        places = tf.range(tf.size(rows, tf.int64)) - tf.gather(parts.row_splits, rows)
        return cls(parts.values, tf.equal(places % 2, 1), rows, parts.row_splits)

    def joined(self, values: tf.Tensor) -> tf.Tensor:
        parts = tf.RaggedTensor.from_row_splits(values, self.row_splits, validate=False)
        return tf.strings.reduce_join(parts, axis=1)

    def earlier_in_row(self, marks: tf.Tensor) -> tf.Tensor:
        """Count, for each part, the marked parts before it in its text."""
        before = tf.cumsum(tf.cast(marks, tf.int32), exclusive=True)
        return before - tf.gather(before, tf.gather(self.row_splits, self.rows))

    def count_in_row(self, marks: tf.Tensor) -> tf.Tensor:
        """Count, for each part, the marked parts of its text."""
        return tf.gather(tf.math.segment_sum(tf.cast(marks, tf.int32), self.rows), self.rows)

    def neighbour(self, marks: tf.Tensor, step: int) -> tf.Tensor:
        """Return, for each part, the mark of the part `step` places on in its text, or false."""
        return tf.roll(marks, -step, 0) & tf.equal(tf.roll(self.rows, -step, 0), self.rows)

    def first_after(self, breaks: tf.Tensor, *, among: tf.Tensor) -> tf.Tensor:
        """Mark each part of `among` that is the first since a break, or in its text."""
        stretches = tf.cumsum(tf.cast(breaks, tf.int64)) + self.rows
        places = tf.range(tf.size(among))
        firsts = tf.math.segment_min(tf.where(among, places, tf.size(among)), stretches)
        return tf.equal(tf.gather(firsts, stretches), places)

    def look_up(self, rows: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        """Return, for each part, the value of the first equal key in its row, or else ""."""
        places = first_match(keys, rows, self.values, self.rows)
        return tf.gather(tf.concat([values, [""]], 0), places)
