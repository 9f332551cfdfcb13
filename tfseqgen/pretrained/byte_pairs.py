"""Byte-level byte-pair encoding in TensorFlow's ops, so that a SavedModel can take text."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tfseqgen.pretrained.added_tokens import are_plain
from tfseqgen.pretrained.byte_level_words import WordSplitter
from tfseqgen.pretrained.patterns import as_valid_utf8

_NO_MERGE = np.iinfo(np.int32).max
_OTHER_KINDS_OF_MERGING = (
    "byte_fallback",
    "continuing_subword_prefix",
    "dropout",
    "end_of_word_suffix",
    "ignore_merges",
    "unk_token",
)


class BytePairs:
    """Encodes and decodes as a `tokenizer.json` does, in the checkpoint's own numbering."""

    tables: tuple[tf.lookup.StaticHashTable, ...] = ()  # It has none for an export to hold.

    def __init__(self, description: Mapping[str, Any], rows: int) -> None:
        ids, added = description["model"]["vocab"], description["added_tokens"]
        self._rows = rows
        self._words = WordSplitter(added, splits_digits=len(_splitting_steps(description)) == 2)
        self._byte_ids = np.array([ids.get(x, -1) for x in byte_characters()], np.int32)

        merges = _merges(description)
        pairs = np.array([ids[left] * rows + ids[right] for left, right in merges], np.int64)
        self._ranks = np.argsort(pairs).astype(np.int32)
        self._pairs = pairs[self._ranks]
        self._merged_ids = np.array([ids[left + right] for left, right in merges], np.int32)

        tokens = {number: token for token, number in ids.items()}
        tokens |= {token["id"]: "" if token["special"] else token["content"] for token in added}
        self._spellings = as_bytes([tokens.get(row, "") for row in range(rows)])

    @classmethod
    def if_exact(cls, description: Mapping[str, Any], rows: int) -> Self | None:
        """Return none for a tokenizer with any step that these ops would not follow exactly."""
        is_exact = _has_plain_words(description) and _has_plain_merges(description)
        return cls(description, rows) if is_exact else None

    def encode(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """Encode texts, with no special ids, unless a text spells them."""
        words = self._words.split(as_valid_utf8(texts))
        added = self._words.added_ids(words.values)
        # An added token stands as one byte, which then takes the token's id.
        letters = tf.strings.bytes_split(tf.where(added < 0, words.values, "."))
        codes = tf.reshape(tf.io.decode_raw(letters.values, tf.uint8), [-1])
        owners = tf.cast(letters.value_rowids(), tf.int32)
        added = tf.gather(added, owners)
        ids = tf.where(added < 0, tf.gather(self._byte_ids, tf.cast(codes, tf.int32)), added)
        is_known = ids >= 0  # The library too drops a byte that its vocabulary lacks.
        ids, owners = self._merge(ids[is_known], owners[is_known])
        rows = tf.gather(words.value_rowids(), owners)
        return tf.RaggedTensor.from_value_rowids(ids, rows, words.nrows(), validate=False)

    def decode(self, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
        """Return the text of the first `lengths` ids on the last axis, without special tokens."""
        is_written = tf.sequence_mask(lengths, tf.shape(ids)[-1])
        spellings = tf.where(is_written, tf.gather(self._spellings, ids), "")
        return as_valid_utf8(tf.strings.reduce_join(spellings, axis=-1))

    def _merge(self, ids: tf.Tensor, words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each round joins, in every word, the pairs of the earliest merge that it holds."""

        def join(ids: tf.Tensor, words: tf.Tensor, ranks: tf.Tensor) -> tuple:
            earliest = tf.gather(tf.math.segment_min(ranks, words), words)
            is_left = _every_other(tf.equal(ranks, earliest) & (ranks < _NO_MERGE))
            merged = tf.gather(self._merged_ids, tf.where(is_left, ranks, 0))
            is_kept = ~_shifted_right(is_left)
            ids, words = tf.where(is_left, merged, ids)[is_kept], words[is_kept]
            return ids, words, self._ranks_with_next(ids, words)

        ids, words, _ = tf.while_loop(
            lambda ids, words, ranks: tf.reduce_any(ranks < _NO_MERGE),
            join,
            (ids, words, self._ranks_with_next(ids, words)),
            shape_invariants=(tf.TensorShape([None]),) * 3,
        )
        return ids, words

    def _ranks_with_next(self, ids: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        next_ids, next_words = (tf.concat([x, [-1]], 0)[1:] for x in (ids, words))
        pairs = tf.cast(ids, tf.int64) * self._rows + tf.cast(next_ids, tf.int64)
        places = tf.minimum(tf.searchsorted(self._pairs, pairs), len(self._pairs) - 1)
        is_merge = tf.equal(tf.gather(self._pairs, places), pairs) & tf.equal(words, next_words)
        return tf.where(is_merge, tf.gather(self._ranks, places), _NO_MERGE)


def _every_other(is_chosen: tf.Tensor) -> tf.Tensor:
    """Keep the first, third and so on of each run, since the two pairs of "aaa" share a letter."""
    places = tf.range(tf.size(is_chosen))
    is_start = ~(is_chosen & _shifted_right(is_chosen))
    starts = tf.gather(places[is_start], tf.cumsum(tf.cast(is_start, tf.int32)) - 1)
    return is_chosen & tf.equal((places - starts) % 2, 0)


def _shifted_right(flags: tf.Tensor) -> tf.Tensor:
    return tf.concat([[False], flags], 0)[:-1]


def byte_characters() -> list[str]:
    """A vocabulary writes a visible byte as itself, and the others from U+0100 on."""
    visible = {*range(0x21, 0x7F), *range(0xA1, 0x100)} - {0xAD}
    spare = iter(range(0x100, 0x200))
    return [chr(byte if byte in visible else next(spare)) for byte in range(256)]


def as_bytes(tokens: list[str]) -> list[bytes]:
    codes = {character: byte for byte, character in enumerate(byte_characters())}
    return [
        bytes(codes[x] for x in token) if set(token) <= codes.keys() else token.encode()
        for token in tokens
    ]


def _merges(description: Mapping[str, Any]) -> list[list[str]]:
    return [x.split(" ") if isinstance(x, str) else x for x in description["model"]["merges"]]


def _splitting_steps(description: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    splitter = description["pre_tokenizer"] or {}
    return splitter.get("pretokenizers", [splitter])


def _has_plain_words(description: Mapping[str, Any]) -> bool:
    *first, last = _splitting_steps(description) or [{}]
    return (
        description["normalizer"] is None
        and first in ([], [{"type": "Digits", "individual_digits": True}])
        and last.get("type") == (description["decoder"] or {}).get("type") == "ByteLevel"
        and last["use_regex"]
        and not last["add_prefix_space"]
        and are_plain(description["added_tokens"])
    )


def _has_plain_merges(description: Mapping[str, Any]) -> bool:
    model = description["model"]
    if model["type"] != "BPE" or any(map(model.get, _OTHER_KINDS_OF_MERGING)):
        return False
    # All the pairs of one merge can be joined at once only if none leads to an earlier merge.
    merges = _merges(description)
    made_by = {left + right: rank for rank, (left, right) in enumerate(merges)}
    return bool(merges) and all(
        made_by.get(token, -1) < rank for rank, pair in enumerate(merges) for token in pair
    )
