from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfseqgen.alignment.links import INNER_SPACES
from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.networks.complementary_sum_sampling import ComplementarySumSampling
from tfseqgen.networks.sparse_embedding import SparseEmbedding
from tfseqgen.ops.gradients import custom_gradient
from tfseqgen.ops.products import times
from tfseqgen.ops.softmax import log_normalizer_in_blocks
from tfseqgen.tokenizers.normalization import strip_accents
from tfseqgen.tokenizers.tokenizer import Tokenizer
from tfseqgen.tokenizers.words import MARKERS

_PREFIXES = {5: 1.0, 4: 0.6, 3: 0.3}  # Lengths in letters, and their weights in a word's vector.
_LARGEST_SCORE = 60.0


class Entries(NamedTuple):
    """The lexicon's entries for some words, a row for each. Further rows may follow."""

    vectors: tf.Tensor
    biases: tf.Tensor
    log_normalizers: tf.Tensor  # Of the word's softmax over the other language.


class Lexicon(keras.layers.Layer):
    """The words of two languages in one space: a word's own vector plus those of its prefixes.

    Prefixes are hashed into one table for both languages. So forms of a word share what they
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
        self.prefixes = SparseEmbedding(MARKERS + self.buckets, width)
        self.vocabulary_features = {
            side: self._hash_vocabulary(x) for side, x in tokenizers.items()
        }
        self.built = True

    def describe(self, side: str, words: tf.Tensor) -> tf.Tensor:
        """Return each word's id, then those of its prefixes."""
        tokenizer, whole = self.tokenizers[side], tf.strings.regex_replace(words, INNER_SPACES, "")
        ids = tokenizer.encode_words(whole)
        # A new word with a space inside is best known by its longest part.
        rest = tf.where(tf.equal(ids, UNKNOWN_ID) & tf.not_equal(whole, words))
        ids = tf.tensor_scatter_nd_update(
            ids, rest, tokenizer.encode_words(tf.gather_nd(words, rest))
        )
        return tf.concat([ids[:, None], self._hash(whole)], axis=1)

    def read(self, features: dict[str, tf.Tensor], *, training: bool) -> list[Entries]:
        """Look up each side's words. In training, the normalisers are complementary sums."""
        if training:
            return self._read_with_samples(features)
        entries = []
        for side, other in zip(features, reversed(features), strict=True):
            vectors, biases = self._rows(side, features[side])
            vocabulary = self._rows(other, self.vocabulary_features[other])
            entries.append(Entries(vectors, biases, log_normalizer_in_blocks(vectors, *vocabulary)))
        return entries

    def _read_with_samples(self, features: dict[str, tf.Tensor]) -> list[Entries]:
        rows, terms = [], []
        for side, own in features.items():
            ids, log_weights = self.heads[side].draw(own[:, 0])
            # Spellings that share an id stand for it together.
            _, places, counts = tf.unique_with_counts(own[:, 0])
            shares = -tf.math.log(tf.cast(tf.gather(counts, places), tf.float32))
            drawn = tf.gather(self.vocabulary_features[side], ids[tf.size(counts) :])
            vectors, biases = self._rows(side, tf.concat([own, drawn], axis=0))
            rows.append((vectors, biases))
            terms += [vectors, biases + tf.concat([shares, log_weights[tf.size(counts) :]], 0)]
        sides = zip(rows, _two_way_log_normalizers(*terms), strict=True)
        return [Entries(*side_rows, normalizers) for side_rows, normalizers in sides]

    def _rows(self, side: str, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        vectors, biases = self.heads[side].rows(features[:, 0])
        prefixes = tf.transpose(features[:, 1:])
        weights = tf.constant([*_PREFIXES.values()])[:, None, None]
        return vectors + tf.reduce_sum(self.prefixes(prefixes) * weights, axis=0), biases

    def _hash_vocabulary(self, tokenizer: Tokenizer) -> Any:
        hashes = self._hash(tf.constant(tokenizer.vocabulary)).numpy()
        ids = tf.range(len(hashes))[:, None]
        return tf.concat([ids, tf.where(ids < MARKERS, ids, hashes)], axis=1)

    def _hash(self, words: tf.Tensor) -> tf.Tensor:
        words = strip_accents(words)
        prefixes = [
            f"{size}" + tf.strings.substr(words, 0, size, unit="UTF8_CHAR") for size in _PREFIXES
        ]
        hashes = tf.strings.to_hash_bucket_fast(tf.stack(prefixes, axis=1), self.buckets)
        return tf.cast(hashes, tf.int32) + MARKERS


@custom_gradient
def _two_way_log_normalizers(
    u: tf.Tensor, u_biases: tf.Tensor, v: tf.Tensor, v_biases: tf.Tensor
) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable]:
    """Return log sum_j exp(u_i . v_j + v_bias_j) for each i, and the same over i for each j.

    One matrix of exponentials serves both, and their gradient.
    """
    terms = tf.exp(tf.minimum(tf.matmul(u, v, transpose_b=True), _LARGEST_SCORE))
    u_weights, v_weights = tf.exp(u_biases), tf.exp(v_biases)
    over_v, over_u = times(terms, v_weights), times(terms, u_weights, transposed=True)

    def gradient(of_u: tf.Tensor, of_v: tf.Tensor) -> tuple[tf.Tensor, ...]:
        of_u, of_v = of_u / over_v, of_v / over_u
        by_score = terms * (tf.stack([of_u, u_weights], axis=1) @ tf.stack([v_weights, of_v]))
        return (
            by_score @ v,
            u_weights * times(terms, of_v),
            tf.matmul(by_score, u, transpose_a=True),
            v_weights * times(terms, of_u, transposed=True),
        )

    return (tf.math.log(over_v), tf.math.log(over_u)), gradient
