"""Banned words and stop strings. Both go by an output's text, however its tokens spell it."""

import bisect
import collections
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import regex
import tensorflow as tf

from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.errors import InputError
from tfseqgen.ops.keys import text_hashes
from tfseqgen.tokenizers.scripts import UNSPACED
from tfseqgen.tokenizers.tokenizer import Tokenizer

_EDGE = b"\x01"  # Stands on both sides of each character that is no part of a word.
_NOT_OF_A_WORD = regex.compile(r"[^\p{L}\p{N}\p{M}\p{Cs}]")


class BannedWords:
    """Finds the tokens that would complete a word or a phrase, in any letter case."""

    def __init__(self, words: Sequence[str], tokenizer: Tokenizer) -> None:
        self._spellings = [_with_edges(spelling) for spelling in tokenizer.spellings()]
        self._sorted = sorted((text, token) for token, text in enumerate(self._spellings))
        patterns = dict(_pattern(tokenizer.written_form(word)) for word in words)
        if b"" in patterns or _EDGE in patterns:
            raise InputError("a banned word cannot be blank")
        whole = regex.compile(b"|".join(itertools.starmap(_as_regex, patterns.items())))
        self.always = [token for token, text in enumerate(self._spellings) if whole.search(text)]

        after: dict[bytes, list[int]] = collections.defaultdict(list)
        for pattern, needs_edge in patterns.items():
            for cut in range(1, len(pattern)):
                after[pattern[:cut]] += self._beginning_with(pattern[cut:], needs_edge)
        after[b"\0"] = []  # So that there is one to search among.
        with tf.init_scope():
            hashes = text_hashes(tf.constant(list(after))).numpy()
        order, completions = np.argsort(hashes), list(after.values())
        self._hashes = hashes[order]
        self._completions = [completions[index] for index in order]
        self._lengths = sorted({len(beginning) for beginning in after})

    def cells(self, ids: tf.Tensor) -> tf.Tensor:
        """Return the (row, token) of each token that may not follow these ids [rows, length]."""
        reach = self._lengths[-1]
        last = _known(ids[:, -reach:], len(self._spellings))
        texts = b"\0" * reach + _EDGE + tf.strings.reduce_join(tf.gather(self._spellings, last), 1)
        ends = [tf.strings.substr(texts, -length, length) for length in self._lengths]
        hashes = tf.reshape(text_hashes(tf.stack(ends, axis=1)), [-1])
        known = tf.constant(self._hashes)
        places = tf.minimum(tf.searchsorted(known, hashes), len(self._hashes) - 1)
        found = tf.where(tf.equal(tf.gather(known, places), hashes))[:, 0]
        completions = tf.ragged.constant(self._completions, tf.int32, ragged_rank=1)
        tokens = tf.gather(completions, tf.gather(places, found))
        rows = tf.gather(found, tokens.value_rowids()) // len(self._lengths)
        return tf.stack([tf.cast(rows, tf.int32), tokens.values], axis=1)

    def _beginning_with(self, rest: bytes, needs_edge: bool) -> Iterator[int]:
        for index in range(bisect.bisect_left(self._sorted, (rest,)), len(self._sorted)):
            text, token = self._sorted[index]
            if not text.startswith(rest):
                return
            if not needs_edge or text[len(rest) : len(rest) + 1] in (b"", _EDGE):
                yield token


class StopStrings:
    def __init__(self, strings: Sequence[str], tokenizer: Tokenizer) -> None:
        if not all(strings):
            raise InputError("a stop string cannot be empty")
        self.longest = max(map(len, strings))
        self._tokenizer = tokenizer
        escaped = ("".join(f"\\x{{{ord(x):x}}}" for x in string) for string in strings)
        self._from_first = f"(?s)(?:{'|'.join(escaped)}).*"

    def are_in(self, ids: tf.Tensor) -> tf.Tensor:
        """Return whether each row of ids holds a stop string. Padding counts for nothing."""
        texts = self._tokenizer.spell_tensor(_known(ids, self._tokenizer.vocabulary_size))
        return tf.not_equal(tf.strings.regex_replace(texts, self._from_first, ""), texts)

    def cut(self, texts: tf.Tensor, starts: tf.Tensor) -> tf.Tensor:
        """Cut each text at its first stop string, but for any in its first `starts` bytes."""
        starts = tf.minimum(starts, tf.strings.length(texts))
        rest = tf.strings.substr(texts, starts, -tf.ones_like(starts))
        kept = tf.strings.substr(texts, tf.zeros_like(starts), starts)
        return kept + tf.strings.regex_replace(rest, self._from_first, "")


def _with_edges(spelling: bytes) -> bytes:
    text = spelling.decode(errors="surrogateescape").lower()  # It may hold part of a character.
    text, edge = text.replace("’", "'"), _EDGE.decode()
    return _NOT_OF_A_WORD.sub(rf"{edge}\g<0>{edge}", text).encode(errors="surrogateescape")


def _pattern(word: str) -> tuple[bytes, bool]:
    """Return what the text ends in once it holds the word, and whether an edge must follow."""
    pattern = _with_edges(word.encode())
    if not (pattern.startswith(_EDGE) or regex.match(UNSPACED, word)):
        pattern = _EDGE + pattern
    return pattern, not (pattern.endswith(_EDGE) or regex.match(UNSPACED, word[-1:]))


def _as_regex(pattern: bytes, needs_edge: bool) -> bytes:
    return regex.escape(pattern) + (b"(?![^%b])" % _EDGE if needs_edge else b"")


def _known(ids: tf.Tensor, vocabulary_size: int) -> tf.Tensor:
    """A model that copies has ids past its vocabulary."""
    return tf.where(ids < vocabulary_size, ids, UNKNOWN_ID)
