"""A checkpoint's preprocessor in TensorFlow's ops, for a SavedModel that takes and gives text."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import END_ID, START_ID
from tfseqgen.data.prompts import as_messages
from tfseqgen.pretrained.byte_pairs import BytePairs
from tfseqgen.pretrained.codecs import TokenizersCodec
from tfseqgen.pretrained.patterns import literal
from tfseqgen.pretrained.unigram_pieces import UnigramPieces

_MESSAGES = ("", "a", " Two\n\nlines, <b>é</b> & 'more' {x}. \n")


@dataclasses.dataclass(frozen=True)
class CheckpointText:
    """Has the `read` and `write` of a `CheckpointPreprocessor`, with no call to Python.

    Attributes:
        opening, closing: what the chat template or the system prompt puts around a user's message.
        spellings: the ids of the characters of each token that a message cannot hold, by its id.
    """

    preprocessor: Any
    tokenizer_ops: BytePairs | UnigramPieces
    opening: str = ""
    closing: str = ""
    spellings: Mapping[int, list[int]] = dataclasses.field(default_factory=dict)

    @classmethod
    def if_exact(cls, preprocessor: Any) -> Self | None:
        """Return None unless the ops can follow the tokenizer and the template exactly."""
        tokenizer, system_prompt = preprocessor.source_tokenizer, preprocessor.system_prompt
        codec, ops = tokenizer.codec, tokenizer.byte_pairs
        # A unigram model's ids depend on where a text starts, which a chat template would move.
        if ops is None and isinstance(codec, TokenizersCodec) and not preprocessor.chat:
            rows = tokenizer.id_map.rows
            ops = UnigramPieces.if_exact(codec.describe(), rows, tokenizer.clean_up)
        if ops is None:
            return None
        if not preprocessor.chat:
            if not system_prompt or preprocessor.has_chat_template:
                return cls(preprocessor, ops)
            tokens = codec.special_tokens
            spellings = {codec.ids[x]: codec.encode_literally(x, tokens) for x in tokens}
            return cls(preprocessor, ops, f"{system_prompt}\n", "", spellings)
        template = tokenizer.chat_template

        def render(text: str) -> str:
            return template.render(as_messages(text).under(system_prompt), as_prompt=True)

        opening, _, closing = render("\0").partition("\0")
        if any(render(text) != opening + text + closing for text in _MESSAGES):
            return None  # The template changes a message: it trims it, say.
        if codec.encode([opening])[0] != template.encode(opening).ids:
            return None  # The system prompt spells a control token.
        spellings = {codec.ids[x]: template.spelled(x) for x in template.control_tokens}
        return cls(preprocessor, ops, opening, closing, spellings)

    def read(self, feed: Mapping[str, tf.Tensor]) -> Any:
        preprocessor, texts = self.preprocessor, feed["text"]
        tokenizer = preprocessor.source_tokenizer
        is_message = self._are_messages(texts)
        wrapped = tf.where(is_message, self.opening + texts + self.closing, texts)
        ids = self.tokenizer_ops.encode(wrapped)
        if self.spellings:
            ids = self._with_spelled_tokens(ids, wrapped, is_message)
        ids = ids.with_values(tokenizer.id_map.our_tensor(ids.values))
        before, after = ([], []) if preprocessor.chat else (tokenizer.before, tokenizer.after)
        ids = _without(ids, before, after if after[-1:] == [END_ID] else [])
        lengths = ids.row_lengths() + len(before) + len(after)
        if preprocessor.chat:
            ids = self._cut(ids, is_message)
        else:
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
        return self.tokenizer_ops.decode(id_map.their_tensor(ids), lengths)

    def _are_messages(self, texts: tf.Tensor) -> tf.Tensor:
        """Return a mask of the texts that are a user's message, and not a whole prompt."""
        if not self.preprocessor.chat:
            return tf.not_equal(texts, "")
        template = self.preprocessor.source_tokenizer.chat_template
        is_opened = tf.zeros_like(texts, tf.bool)
        for opening in template.openings:
            is_opened |= tf.equal(tf.strings.substr(texts, 0, len(opening.encode())), opening)
        cue = literal(template.reply_cue)
        return ~(is_opened & tf.strings.regex_full_match(texts, f"(?s).*{cue}.*"))

    def _with_spelled_tokens(
        self, ids: tf.RaggedTensor, texts: tf.Tensor, is_message: tf.Tensor
    ) -> tf.RaggedTensor:
        """Spell out the control tokens of each message: all but the template's first and last."""
        codec, rows = self.preprocessor.source_tokenizer.codec, ids.value_rowids()
        own = codec.encode([self.opening if self.preprocessor.chat else "", self.closing])
        first, last = (sum(number in self.spellings for number in part) for part in own)
        slots = np.zeros(self.preprocessor.source_tokenizer.id_map.rows, np.int32)
        slots[list(self.spellings)] = range(1, len(self.spellings) + 1)
        spellings = tf.ragged.constant([[0], *self.spellings.values()], tf.int32)

        slot = tf.gather(slots, ids.values)
        is_control = ids.with_values(tf.cast(slot > 0, tf.int32))
        number = tf.ragged.map_flat_values(tf.cumsum, is_control, exclusive=True).values
        number -= tf.gather(number, tf.gather(ids.row_starts(), rows))
        count = tf.gather(tf.reduce_sum(is_control, axis=1), rows)
        is_text = (number >= first) & (number < count - last) & tf.gather(is_message, rows)
        if isinstance(self.tokenizer_ops, UnigramPieces):
            # An unknown character also gives a special id, which stays unless its text spells it.
            tokens = {codec.ids[x]: literal(x) for x in codec.special_tokens}
            patterns = ["", *(f"(?s).*{tokens[x]}.*" for x in self.spellings)]
            holds = tf.stack([tf.strings.regex_full_match(texts, x) for x in patterns], axis=1)
            is_text &= tf.gather_nd(holds, tf.stack([tf.cast(rows, tf.int32), slot], axis=1))
        slot = tf.where(is_text, slot, 0)
        pieces = tf.gather(spellings, slot)
        owners = pieces.value_rowids()
        values = tf.where(tf.gather(slot, owners) > 0, pieces.values, tf.gather(ids.values, owners))
        return tf.RaggedTensor.from_value_rowids(
            values, tf.gather(rows, owners), ids.nrows(), validate=False
        )

    def _cut(self, ids: tf.RaggedTensor, is_message: tf.Tensor) -> tf.RaggedTensor:
        """Keep the end of a long prompt and, as `ChatTemplate.cut` does, a message's opening."""
        limit, rows = self.preprocessor.max_source_length, ids.value_rowids()
        (opening,) = self.preprocessor.source_tokenizer.codec.encode([self.opening])
        first = tf.gather(tf.cast(is_message, tf.int64) * min(len(opening), limit // 2), rows)
        places = tf.ragged.range(ids.row_lengths()).values
        from_end = tf.gather(ids.row_lengths(), rows) - places
        is_kept = (places < first) | (from_end <= limit - first)
        return tf.ragged.boolean_mask(ids, ids.with_values(is_kept))


def _without(ids: tf.RaggedTensor, opening: list[int], closing: list[int]) -> tf.RaggedTensor:
    """Drop the special ids that a text spells at its ends, since those are added to it."""
    for run, is_opening in ((opening, True), (closing, False)):
        if run:
            ends = ids[:, : len(run)] if is_opening else ids[:, -len(run) :]
            has_run = tf.reduce_all(tf.equal(ends.to_tensor(shape=[None, len(run)]), run), axis=1)
            rows, places = ids.value_rowids(), tf.ragged.range(ids.row_lengths()).values
            from_end = places if is_opening else tf.gather(ids.row_lengths(), rows) - places - 1
            is_dropped = tf.gather(has_run, rows) & (from_end < len(run))
            ids = tf.ragged.boolean_mask(ids, ids.with_values(~is_dropped))
    return ids
