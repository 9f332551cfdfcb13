from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfseqgen.layers.complementary_sum_sampling import ComplementarySumSampling
from tfseqgen.layers.sparse_embedding import SparseEmbedding
from tfseqgen.text import UNKNOWN_ID, Tokenizer
from tfseqgen.text.normalization import strip_accents
from tfseqgen.text.words import MARKERS

# Where each fragment starts, and its length, in letters.
FRAGMENTS = [(0, 5, 1.0)]
OWN = 1.0
SPREAD = 0.1


class Lexicon(keras.layers.Layer):
    """The words of two languages in one space: a word's own vector plus those of its fragments.

    Fragments are hashed into one table for both languages. So forms of a word share what they
    learn, an unseen word has a vector, and words that are spelled alike start out close.
    """

    def __init__(
        self, tokenizers: dict[str, Tokenizer], width: int, num_samples: int | None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.tokenizers = tokenizers
        sizes = {side: tokenizer.vocabulary_size for side, tokenizer in tokenizers.items()}
        self.heads = {
            side: ComplementarySumSampling(size, width, num_samples=num_samples)
            for side, size in sizes.items()
        }
        self.buckets = 2 * sum(sizes.values()) + 10_000
        self.fragments = SparseEmbedding(MARKERS + self.buckets, width, spread=SPREAD)
        self._of_vocabulary = {side: self._hash_vocabulary(x) for side, x in tokenizers.items()}
        self.built = True

    def describe(self, side: str, words: tf.Tensor) -> tf.Tensor:
        """Each word's id, then those of its fragments."""
        ids = self.tokenizers[side].encode_words(words)
        return tf.concat([ids[:, None], self._hash(words)], axis=1)

    def rows(self, side: str, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The vectors and biases of words, from what `describe` says of them."""
        vectors, biases = self.heads[side].rows(features[:, 0])
        parts = [self.fragments(features[:, 1 + kind]) * share for kind, (_, _, share) in enumerate(FRAGMENTS)]
        return tf.add_n([vectors * OWN, *parts]), biases

    def rows_by_id(self, side: str) -> Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]:
        return lambda ids: self.rows(side, tf.gather(self._of_vocabulary[side], ids))

    def _hash_vocabulary(self, tokenizer: Tokenizer) -> Any:
        hashes = self._hash(tf.constant(tokenizer.vocabulary)).numpy()
        ids = tf.range(len(hashes))[:, None]
        return tf.concat([ids, tf.where(ids < MARKERS, ids, hashes)], axis=1)

    def _hash(self, words: tf.Tensor) -> tf.Tensor:
        words = strip_accents(words)
        hashes = []
        for kind, (start, length, _) in enumerate(FRAGMENTS):
            padded = " " * length + words if start < 0 else words
            fragment = tf.strings.substr(padded, start, length, unit="UTF8_CHAR")
            hashes.append(tf.strings.to_hash_bucket_fast(f"{kind}" + fragment, self.buckets))
        return tf.cast(tf.stack(hashes, axis=1), tf.int32) + MARKERS
