"""A checkpoint's preprocessor in TensorFlow's ops, for a SavedModel that takes and gives text."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import tensorflow as tf

from tfseqgen.data.ids import END_ID, START_ID
from tfseqgen.pretrained.byte_pairs import BytePairs

_MESSAGES = ("", "a", " Two\n\nlines, <b>é</b> & 'more' {x}. \n")


@dataclasses.dataclass(frozen=True)
class CheckpointText:
    """Has the `read` and `write` of a `CheckpointPreprocessor`, with no call to Python.

    Attributes:
        opening, closing: what the chat template puts around a user's message.
    """

    preprocessor: Any
    byte_pairs: BytePairs
    opening: str = ""
    closing: str = ""

    @classmethod
    def if_exact(cls, preprocessor: Any) -> Self | None:
        """Return None unless the ops can follow the tokenizer and the template exactly."""
        byte_pairs = preprocessor.source_tokenizer.byte_pairs
        if byte_pairs is None:
            return None
        if not preprocessor.chat:
            return cls(preprocessor, byte_pairs)
        render = preprocessor.as_user_message
        opening, _, closing = render("\0").partition("\0")
        if any(render(text) != opening + text + closing for text in _MESSAGES):
            return None  # The template changes a message: it trims it, say.
        return cls(preprocessor, byte_pairs, opening, closing)

    def read(self, feed: Mapping[str, tf.Tensor]) -> Any:
        preprocessor, texts = self.preprocessor, feed["text"]
        tokenizer = preprocessor.source_tokenizer
        ids = self.byte_pairs.encode(self.opening + texts + self.closing)
        ids = ids.with_values(tokenizer.id_map.our_tensor(ids.values))
        before, after = ([], []) if preprocessor.chat else (tokenizer.before, tokenizer.after)
        lengths = ids.row_lengths() + len(before) + len(after)
        ids = ids[:, preprocessor.kept_part(spare=len(before) + len(after))]

        def in_every_row(ids: list[int]) -> tf.Tensor:
            return tf.tile(tf.constant([ids], tf.int32), [tf.size(texts), 1])

        ids = tf.concat([in_every_row(before), ids, in_every_row(after)], axis=1)
        is_empty = tf.equal(ids.row_lengths(), 0)[:, None]
        ids = tf.concat([ids, tf.ragged.boolean_mask(in_every_row([START_ID]), is_empty)], axis=1)
        return preprocessor.inputs_of(ids)._replace(lengths=lengths)

    def write(self, texts: tf.Tensor, prefixes: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        is_before_end = tf.cumsum(tf.cast(ids == END_ID, tf.int32), axis=1) == 0
        lengths = tf.math.count_nonzero(is_before_end & (ids > END_ID), axis=1, dtype=tf.int32)
        id_map = self.preprocessor.source_tokenizer.id_map
        return self.byte_pairs.decode(id_map.their_tensor(ids), lengths)
