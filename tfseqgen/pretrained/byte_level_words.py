"""GPT-2's split of a text into words, in TensorFlow's ops."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf
import tokenizers

from tfseqgen.pretrained.added_tokens import any_of, ids_of, is_one_of
from tfseqgen.pretrained.patterns import CUT, as_ranges, every_character, members, set_apart


class WordSplitter:
    """
    Args:
        added_tokens: as `tokenizer.json` lists them. Each is a word, and none may hold a space.
        splits_digits: makes a word of each digit.
    """

    def __init__(self, added_tokens: Sequence[Mapping[str, Any]], splits_digits: bool) -> None:
        self.added_tokens = added_tokens
        self.splits_digits = splits_digits

    def split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        pieces = tf.RaggedTensor.from_row_lengths(texts, tf.ones_like(texts, tf.int64))
        found: list[Mapping[str, Any]] = []
        for is_normalized in (False, True):  # In the order in which the library looks for them.
            if tokens := [x for x in self.added_tokens if x["normalized"] == is_normalized]:
                pieces = _split_at_cuts(pieces, set_apart(pieces.values, any_of(tokens)), found)
                found += tokens
        return _split_at_cuts(pieces, self._with_words_cut(pieces.values), found)

    def added_ids(self, words: tf.Tensor) -> tf.Tensor:
        """Return the id of each word that is an added token, and -1 for the others."""
        return ids_of(words, self.added_tokens)

    def _with_words_cut(self, texts: tf.Tensor) -> tf.Tensor:
        letter, number, space = members(r"\p{L}"), members(r"\p{N}"), members(r"\s")
        if self.splits_digits:
            texts = set_apart(texts, f"[{_digits()}]")
        # A run of spaces leaves its last one to the next word. RE2 cannot look ahead for that.
        texts = tf.strings.regex_replace(texts, f"[{space}][^{space}]", CUT + rb"\0")
        clitic = "'s|'t|'re|'ve|'m|'ll|'d"
        word = f" ?[{letter}]+| ?[{number}]+| ?[^{space}{letter}{number}]+"
        return set_apart(texts, f"{clitic}|{word}|[{space}]+")


def _split_at_cuts(
    pieces: tf.RaggedTensor, cut: tf.Tensor, kept_whole: Sequence[Mapping[str, Any]]
) -> tf.RaggedTensor:
    cut = tf.where(is_one_of(pieces.values, kept_whole), pieces.values, cut)
    parts = pieces.with_values(tf.strings.split(cut, CUT)).merge_dims(1, 2)
    return tf.ragged.boolean_mask(parts, tf.not_equal(parts, ""))


@functools.cache
def _digits() -> str:
    runs = tokenizers.pre_tokenizers.Digits().pre_tokenize_str(every_character())
    return as_ranges(run for run, _ in runs[1::2])  # The first character is no digit.
