"""Unicode normalisation from core TensorFlow ops, so that an export needs no other package."""

import functools
import unicodedata
from typing import NamedTuple

import numpy as np
import tensorflow as tf

_CODE_POINTS = 0x110000
_INVISIBLE = r"[\x{FEFF}\x{200B}\x{00AD}]"  # Byte-order mark, zero-width space, soft hyphen.
_SPACES = r"[\pZ\p{Cc}]+"
_MAY_CHANGE = r"(?s).*[^\x00-\x{02FF}\x{2010}-\x{2027}].*"  # NFC leaves these ranges alone.


def normalize(texts: tf.Tensor, *, lowercase: bool = False) -> tf.Tensor:
    """Put texts in NFC, strip them, and make each run of spaces or control characters one space.

    `texts` is a string tensor of shape [batch].
    """
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")  # Replaces invalid bytes.
    texts = tf.strings.regex_replace(texts, _INVISIBLE, "")
    texts = tf.strings.strip(tf.strings.regex_replace(texts, _SPACES, " "))
    if lowercase:
        texts = tf.strings.lower(texts, encoding="utf-8")
    rows = tf.where(tf.strings.regex_full_match(texts, _MAY_CHANGE))
    return tf.cond(
        tf.size(rows) > 0,
        lambda: tf.tensor_scatter_nd_update(texts, rows, _nfc(tf.gather_nd(texts, rows))),
        lambda: texts,
    )


def strip_accents(words: tf.Tensor) -> tf.Tensor:
    """Lowercase words, and remove the marks that Latin, Greek and Cyrillic put on letters."""
    codes = tf.strings.unicode_decode(tf.strings.lower(words, encoding="utf-8"), "UTF-8")
    parts = tf.reshape(_padded_parts(codes.values), [-1])
    codes = tf.RaggedTensor.from_row_splits(parts, 4 * codes.row_splits, validate=False)
    words = tf.strings.unicode_encode(codes, "UTF-8")
    return tf.strings.regex_replace(words, rf"[\p{{Cc}}\x{{0300}}-\x{{036F}}]|{_INVISIBLE}", "")


class _Table(NamedTuple):
    """A mapping from integers, as sorted arrays that a graph can search."""

    keys: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, mapping: dict) -> "_Table":
        keys = sorted(mapping)
        return cls(np.array(keys, np.int64), np.array([mapping[key] for key in keys], np.int32))

    def find(self, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return whether each key is in the table, and its value if so."""
        known, keys = tf.constant(self.keys), tf.cast(keys, tf.int64)
        rows = tf.minimum(tf.searchsorted(known, keys), len(self.keys) - 1)
        return tf.equal(tf.gather(known, rows), keys), tf.gather(self.values, rows)


class _UnicodeTables(NamedTuple):
    decompositions: _Table  # Canonical, and padded with 0.
    combining_classes: _Table
    composites: _Table  # Of pairs.


@functools.cache
def _tables() -> _UnicodeTables:
    decompositions, classes, composites = {}, {}, {}
    for code in range(0x30000):  # No higher plane decomposes or combines.
        character = chr(code)
        if combining_class := unicodedata.combining(character):
            classes[code] = combining_class
        parts = unicodedata.normalize("NFD", character)
        if parts == character:
            continue
        is_hangul = 0xAC00 <= code <= 0xD7A3  # Composes again unchanged, so is left whole.
        if not is_hangul:
            decompositions[code] = [*map(ord, parts.ljust(4, "\0"))]
        if unicodedata.normalize("NFC", character) == character:
            if is_hangul:
                first, second = ord(unicodedata.normalize("NFC", parts[:-1])), ord(parts[-1])
            else:
                first, second = (int(x, 16) for x in unicodedata.decomposition(character).split())
            composites[first * _CODE_POINTS + second] = code
    return _UnicodeTables(_Table.of(decompositions), _Table.of(classes), _Table.of(composites))


# Traced once, and not again in every graph that reads text.
@tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
def _nfc(texts: tf.Tensor) -> tf.Tensor:
    # One flat run of code points; the line feeds keep texts from composing with each other.
    codes = tf.strings.unicode_decode(tf.strings.reduce_join(texts + "\n"), "UTF-8")
    joined = tf.strings.unicode_encode(_compose(*_reorder(_decompose(codes)))[None], "UTF-8")
    return tf.strings.split(joined, "\n").values[:-1]


def _padded_parts(codes: tf.Tensor) -> tf.Tensor:
    """Return each code point's canonical decomposition, padded with 0 to [codes, 4]."""
    decomposes, parts = _tables().decompositions.find(codes)
    return tf.where(decomposes[:, None], parts, tf.pad(codes[:, None], [[0, 0], [0, 3]]))


def _decompose(codes: tf.Tensor) -> tf.Tensor:
    parts = _padded_parts(codes)
    return tf.boolean_mask(parts, parts > 0)


def _reorder(codes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Sort each run of combining marks by class. Returns the codes and their classes."""
    is_mark, classes = _tables().combining_classes.find(codes)
    classes = tf.where(is_mark, classes, 0)
    runs = tf.cumsum(tf.cast(~is_mark, tf.int64))
    order = tf.argsort(runs * 256 + tf.cast(classes, tf.int64), stable=True)
    return tf.gather(codes, order), tf.gather(classes, order)


def _compose(codes: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    """Merge into each starter the first later character that may join it, until none can."""

    def merge(codes: tf.Tensor, classes: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, ...]:
        positions = tf.range(tf.size(codes))
        is_starter = tf.equal(classes, 0) | tf.equal(positions, 0)
        run = tf.maximum(tf.cumsum(tf.cast(is_starter, tf.int32), exclusive=True) - 1, 0)
        starter = tf.gather(tf.boolean_mask(positions, is_starter), run)
        unblocked = tf.equal(starter, positions - 1) | (tf.roll(classes, 1, 0) < classes)
        pairs = tf.cast(tf.gather(codes, starter), tf.int64) * _CODE_POINTS
        composes, composites = _tables().composites.find(pairs + tf.cast(codes, tf.int64))
        joins = composes & unblocked & (positions > 0)
        candidates = tf.where(joins, positions, tf.size(codes))
        first = tf.math.unsorted_segment_min(candidates, run, tf.size(codes))
        joins &= tf.equal(positions, tf.gather(first, run))
        joins &= ~tf.gather(joins, starter)  # A starter that is itself merging waits a round.
        codes = tf.tensor_scatter_nd_update(
            codes, tf.boolean_mask(starter, joins)[:, None], tf.boolean_mask(composites, joins)
        )
        kept = ~joins
        return tf.boolean_mask(codes, kept), tf.boolean_mask(classes, kept), tf.reduce_any(joins)

    vector = tf.TensorShape([None])
    return tf.while_loop(
        lambda codes, classes, merged: merged,
        merge,
        (codes, classes, tf.constant(True)),
        shape_invariants=(vector, vector, tf.TensorShape([])),
    )[0]
