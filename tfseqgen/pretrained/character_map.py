"""SentencePiece's precompiled normaliser in TensorFlow's ops, as the `tokenizers` library runs it.

The library replaces a short grapheme cluster whole, by the rule of the shortest key that starts it.
In any other cluster it replaces each character alone.
"""

import base64
import functools

import numpy as np
import tensorflow as tf

from tfseqgen.ops.ragged_rows import rows_of_values
from tfseqgen.pretrained.graphemes import grapheme_pattern
from tfseqgen.pretrained.patterns import CUT

_SHORT_CLUSTER = 5  # In bytes. No longer key is ever used.


class CharacterMap:
    """The normaliser that a `precompiled_charsmap`, in base 64, describes."""

    def __init__(self, charsmap: str) -> None:
        rules = read_rules(charsmap)
        keys, values = (tf.constant(list(x), tf.string) for x in (rules, rules.values()))
        self.table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(keys, values), default_value=CUT
        )

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        cut = tf.strings.regex_replace(texts, grapheme_pattern(), rb"\0" + CUT)
        clusters = tf.strings.split(cut, CUT)
        distinct, places = tf.unique(clusters.values)
        return _joined(clusters.with_values(tf.gather(self._replace(distinct), places)))

    def _replace(self, clusters: tf.Tensor) -> tf.Tensor:
        characters = tf.strings.unicode_split(clusters, "UTF-8")
        replaced = self._lookup(characters.values, default=characters.values)
        replaced = whole = _joined(characters.with_values(replaced))
        for size in range(_SHORT_CLUSTER, 0, -1):
            whole = self._lookup(tf.strings.substr(clusters, 0, size), default=whole)
        return tf.where(tf.strings.length(clusters) <= _SHORT_CLUSTER, whole, replaced)

    def _lookup(self, keys: tf.Tensor, default: tf.Tensor) -> tf.Tensor:
        values = self.table.lookup(keys)
        return tf.where(tf.equal(values, CUT), default, values)


@functools.cache
def read_rules(charsmap: str) -> dict[bytes, bytes]:
    """Return the replacement of each key that the library can use.

    The map is the size of a double-array trie, the trie, and replacements that end with a zero.
    A unit of the trie has a byte in bits 0 to 7, whether that ends a key in bit 8, and the offset
    of its children from bit 10 on, shifted by a byte if bit 9 is set. A unit with bit 31 is a leaf,
    and holds the place of a replacement.
    """
    data = base64.b64decode(charsmap)
    size = int.from_bytes(data[:4], "little")
    units, replacements = np.frombuffer(data[4 : 4 + size], "<u4"), data[4 + size :]
    children = np.arange(len(units)) ^ (units >> 10) << ((units & 1 << 9) >> 6)
    labels, next_bytes = units & 0x800000FF, np.arange(1, 256)
    rules, keys, nodes = {}, [b""], np.zeros(1, int)
    for _ in range(_SHORT_CLUSTER):
        candidates = children[nodes, None] ^ next_bytes
        parents, columns = np.nonzero(labels.take(candidates, mode="clip") == next_bytes)
        nodes = candidates[parents, columns]
        keys = [keys[x] + bytes([y]) for x, y in zip(parents, next_bytes[columns], strict=True)]
        for index in np.flatnonzero(units[nodes] & 1 << 8):
            start = units[children[nodes[index]]] & 0x7FFFFFFF
            rules[keys[index]] = replacements[start : replacements.index(0, start)]
    return rules


def _joined(parts: tf.RaggedTensor) -> tf.Tensor:
    return tf.strings.unsorted_segment_join(parts.values, rows_of_values(parts), parts.nrows())
