"""A unigram tokenizer, such as T5's, in TensorFlow's ops, so that a SavedModel can take text."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tfseqgen.ops.ragged_rows import rows_of_values
from tfseqgen.pretrained.patterns import as_valid_utf8, literal
from tfseqgen.pretrained.unigram_words import UnigramWords, replacement_of, steps_of
from tfseqgen.tokenizers.viterbi import likeliest_pieces

Replacements = Sequence[tuple[str, str]]

_UNKNOWN_PENALTY = 10.0  # What the library takes off the lowest score, for an unknown character.


class UnigramPieces:
    """Encodes and decodes as a `tokenizer.json` does, in the checkpoint's own numbering.

    Args:
        rows: the model's number of ids, some of which may have no token.
        clean_up: patterns and their rewrites, for a decoded text.

    Attributes:
        tables: the lookup tables that an export must hold.
    """

    def __init__(self, description: Mapping[str, Any], rows: int, clean_up: Replacements) -> None:
        pieces, scores = zip(*description["model"]["vocab"], strict=True)
        ids = {piece: number for number, piece in enumerate(pieces)}
        self._words = UnigramWords(description)
        self._ids = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(list(ids), list(ids.values())), default_value=-1
        )
        self.tables = [self._ids, *self._words.tables]
        self._scores = np.array(scores, np.float64)  # The last bit decides ties such as "333".
        self._longest = max(map(len, pieces))
        self._unknown_id = description["model"]["unk_id"]

        added = description["added_tokens"]
        special = {token["content"] for token in added if token["special"]}
        by_id = dict(enumerate(pieces)) | {token["id"]: token["content"] for token in added}
        tokens = [by_id.get(row) for row in range(rows)]
        self._is_written = np.array([x is not None and x not in special for x in tokens])
        spaces, *later_steps = steps_of(description["decoder"])
        self._tokens = [token or "" for token in tokens]
        self._mark = spaces["replacement"]
        self._opening_space = " " if spaces["prepend_scheme"] == "never" else ""
        replaced = [replacement_of(step) for step in later_steps if step["type"] == "Replace"]
        self._replacements = [*replaced, *clean_up]

    @classmethod
    def if_exact(
        cls, description: Mapping[str, Any], rows: int, clean_up: Replacements = ()
    ) -> Self | None:
        """Return None for a tokenizer with any step that these ops would not follow exactly."""
        model = description["model"]
        is_exact = (
            model["type"] == "Unigram"
            and model["unk_id"] is not None
            and not model["byte_fallback"]
            and _has_plain_decoder(description)
            and UnigramWords.can_follow(description)
        )
        return cls(description, rows, clean_up) if is_exact else None

    def encode(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """Encode texts, with no special ids, unless a text spells them."""
        words = self._words.split(as_valid_utf8(texts))
        # An added token stands as one character, which then takes the token's id.
        distinct, places = tf.unique(tf.where(words.added_ids < 0, words.texts, "."))
        pieces = likeliest_pieces(distinct, self._score, self._longest, from_end=False)
        by_word = tf.gather(pieces.with_values(self._ids.lookup(pieces.values)), places)
        owners = rows_of_values(by_word)
        added = tf.gather(words.added_ids, owners)
        ids = tf.where(by_word.values < 0, self._unknown_id, by_word.values)
        ids = tf.where(added < 0, ids, added)
        # Within a word, a run of unknown characters is one unknown token.
        is_unknown = tf.equal(ids, self._unknown_id)
        previous_owners = tf.concat([[-1], tf.where(is_unknown, owners, -1)], 0)[:-1]
        is_kept = ~(is_unknown & tf.equal(owners, previous_owners))
        rows, count = tf.gather(words.rows, owners[is_kept]), tf.size(texts, tf.int64)
        return tf.RaggedTensor.from_value_rowids(ids[is_kept], rows, count, validate=False)

    def decode(self, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Return the text of the first `lengths` ids on the last axis, without special tokens."""
        is_written = tf.sequence_mask(lengths, tf.shape(ids)[-1]) & tf.gather(self._is_written, ids)
        tokens = tf.where(is_written, tf.gather(self._tokens, ids), "")
        is_first = tf.equal(tf.cumsum(tf.cast(is_written, tf.int32), axis=-1), 1)
        opening = tf.strings.regex_replace(tokens, literal(self._mark), self._opening_space)
        texts = tf.strings.reduce_join(tf.where(is_first, opening, tokens), axis=-1)
        for pattern, rewrite in [(literal(self._mark), " "), *self._replacements]:
            texts = tf.strings.regex_replace(texts, pattern, rewrite)
        return texts

    def _score(self, pieces: tf.Tensor) -> tf.Tensor:
        ids = self._ids.lookup(pieces)
        is_character = tf.equal(tf.strings.length(pieces, unit="UTF8_CHAR"), 1)
        unknown = tf.constant(self._scores.min() - _UNKNOWN_PENALTY, tf.float64)
        otherwise = tf.where(is_character, unknown, tf.constant(-np.inf, tf.float64))
        return tf.where(ids < 0, otherwise, tf.gather(self._scores, tf.maximum(ids, 0)))


def _has_plain_decoder(description: Mapping[str, Any]) -> bool:
    """Return whether decoding writes marks as spaces, and then only replaces in the whole text."""
    steps = steps_of(description["decoder"])
    return [step["type"] for step in steps[:2]] in (["Metaspace"], ["Metaspace", "Fuse"]) and all(
        step["type"] == "Fuse" or (step["type"] == "Replace" and step["pattern"].get("String"))
        for step in steps[2:]
    )
