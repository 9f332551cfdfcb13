"""Texts as their space-separated words, which is how positions and links are counted."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Self

import numpy as np
import tensorflow as tf

from tfseqgen.data.id_rows import IdRows
from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID
from tfseqgen.tokenizers.tokenizer import chunks

# Words [words] to whole numbers about each, [words, features]. The first is its id.
Describe = Callable[[tf.Tensor], tf.Tensor]
MARKERS = 3  # Padding, start and end.
_TEXTS_AT_ONCE = 8192
_OTHER_SPACES = r"[\pZ\x{1C}-\x{1F}\x{85}]"  # With ASCII's, those of Python's `str.split`.


@dataclasses.dataclass(frozen=True)
class Words(IdRows):
    """Sentences as places in a list of their distinct words, so that each is read only once.

    A row is the start marker, the sentence and the end marker. As among ids, places 0 to 2 are the
    markers.
    """

    features: np.ndarray

    @classmethod
    def encode(
        cls, texts: Sequence[str], describe: Describe, split: Callable[[str], list[str]] = str.split
    ) -> Self:
        place_of: dict[str, int] = collections.defaultdict(itertools.count(MARKERS).__next__)
        rows = ([START_ID, *map(place_of.__getitem__, split(text)), END_ID] for text in texts)

        def parts() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for _ in range(0, len(texts), _TEXTS_AT_ONCE):
                block = itertools.chain.from_iterable(itertools.islice(rows, _TEXTS_AT_ONCE))
                places = np.fromiter(block, np.int32)
                yield places, np.diff(np.flatnonzero(places == START_ID), append=len(places))

        stored = cls.store(parts())
        features = [describe(chunk) for chunk in chunks(list(place_of) or [""])]
        return cls(*stored, _with_markers(tf.concat(features, axis=0)).numpy())

    def take(self, name: str, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Return the rows as places among their own distinct words, and those words' features."""
        padded = self.padded(rows)
        distinct, places = np.unique(np.append(PADDING_ID, padded), return_inverse=True)
        places = places[1:].reshape(padded.shape).astype(np.int32)
        return {name: places, self.table_key(name): self.features[distinct]}

    @staticmethod
    def table_key(name: str) -> str:
        return f"{name}_words"

    def contents(self) -> Iterator[bytes]:
        yield from super().contents()
        yield self.features.tobytes()


def split_words(texts: tf.Tensor) -> tf.RaggedTensor:
    """`str.split` for graphs."""
    return tf.strings.split(tf.strings.regex_replace(_valid(texts), _OTHER_SPACES, " "))


def split_at_ascii_spaces(texts: tf.Tensor) -> tf.RaggedTensor:
    return tf.strings.split(_valid(texts))


def encode_words(words: tf.RaggedTensor, describe: Describe) -> tuple[tf.Tensor, tf.Tensor]:
    """`Words` for graphs: padded places [batch, length], and the distinct words' features."""
    distinct, places = tf.unique(words.values)
    start, end = (tf.fill([words.nrows(), 1], marker) for marker in (START_ID, END_ID))
    rows = tf.concat([start, words.with_values(places + MARKERS), end], axis=1)
    longest = tf.maximum(rows.bounding_shape(1), 2)  # A batch may have no rows.
    return rows.to_tensor(shape=[-1, longest]), _with_markers(describe(distinct))


def _with_markers(features: tf.Tensor) -> tf.Tensor:
    return tf.concat([tf.tile(tf.range(MARKERS)[:, None], [1, features.shape[1]]), features], 0)


def _valid(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")  # Replaces invalid bytes.
