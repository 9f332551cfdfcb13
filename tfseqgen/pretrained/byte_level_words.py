"""GPT-2's split of a text into words, in TensorFlow's ops."""

import functools
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf
import tokenizers

_CUT = b"\xff"  # It is never part of UTF-8, so no text holds it and no pattern matches it.
_SURROGATES = range(0xD800, 0xE000)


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
                pieces = _split_at_cuts(pieces, _set_apart(pieces.values, _any_of(tokens)), found)
                found += tokens
        return _split_at_cuts(pieces, self._with_words_cut(pieces.values), found)

    def added_ids(self, words: tf.Tensor) -> tf.Tensor:
        """Return the id of each word that is an added token, and -1 for the others."""
        places = tf.where(_is_one_of(words, self.added_tokens))
        bare = tf.strings.regex_replace(tf.gather_nd(words, places), _space(), "")
        spellings = tf.constant([token["content"] for token in self.added_tokens], tf.string)
        ids = tf.constant([token["id"] for token in self.added_tokens], tf.int32)
        found = tf.reduce_max(tf.where(tf.equal(bare[:, None], spellings), ids, -1), axis=1)
        return tf.tensor_scatter_nd_update(tf.fill(tf.shape(words), -1), places, found)

    def _with_words_cut(self, texts: tf.Tensor) -> tf.Tensor:
        letter, number, space = _members(r"\p{L}"), _members(r"\p{N}"), _members(r"\s")
        if self.splits_digits:
            texts = _set_apart(texts, f"[{_digits()}]")
        # A run of spaces leaves its last one to the next word. RE2 cannot look ahead for that.
        texts = tf.strings.regex_replace(texts, f"[{space}][^{space}]", _CUT + rb"\0")
        clitic = "'s|'t|'re|'ve|'m|'ll|'d"
        word = f" ?[{letter}]+| ?[{number}]+| ?[^{space}{letter}{number}]+"
        return _set_apart(texts, f"{clitic}|{word}|[{space}]+")


def _set_apart(texts: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_replace(texts, pattern, _CUT + rb"\0" + _CUT)


def _split_at_cuts(
    pieces: tf.RaggedTensor, cut: tf.Tensor, kept_whole: Sequence[Mapping[str, Any]]
) -> tf.RaggedTensor:
    cut = tf.where(_is_one_of(pieces.values, kept_whole), pieces.values, cut)
    parts = pieces.with_values(tf.strings.split(cut, _CUT)).merge_dims(1, 2)
    return tf.ragged.boolean_mask(parts, tf.not_equal(parts, ""))


def _is_one_of(pieces: tf.Tensor, tokens: Sequence[Mapping[str, Any]]) -> tf.Tensor:
    if not tokens:
        return tf.zeros_like(pieces, tf.bool)
    return tf.strings.regex_full_match(pieces, _any_of(tokens))


def _any_of(tokens: Sequence[Mapping[str, Any]]) -> str:
    """Return a pattern for the longest of these tokens, with the spaces that it takes in."""
    spaces, patterns = f"{_space()}*", []
    for token in sorted(tokens, key=lambda token: -len(token["content"])):
        before, after = (spaces if token[side] else "" for side in ("lstrip", "rstrip"))
        patterns.append(before + re.escape(token["content"]) + after)
    return "|".join(patterns)


def _space() -> str:
    return "[" + _members(r"\s") + "]"


# Classes of characters are asked of the library, whose version of Unicode need not be RE2's.


@functools.cache
def _members(unicode_class: str) -> str:
    runs = tokenizers.Regex(f"{unicode_class}+")
    splitter = tokenizers.pre_tokenizers.Split(runs, "removed", invert=True)
    return _as_ranges(run for run, _ in splitter.pre_tokenize_str(_every_character()))


@functools.cache
def _digits() -> str:
    runs = tokenizers.pre_tokenizers.Digits().pre_tokenize_str(_every_character())
    return _as_ranges(run for run, _ in runs[1::2])  # The first character is no digit.


def _every_character() -> str:
    return "".join(chr(code) for code in range(sys.maxunicode + 1) if code not in _SURROGATES)


def _as_ranges(runs: Iterable[str]) -> str:
    return "".join(rf"\x{{{ord(run[0]):x}}}-\x{{{ord(run[-1]):x}}}" for run in runs)
