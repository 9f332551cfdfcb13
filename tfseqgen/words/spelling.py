"""A prior for a word that the skip-gram has not learned, from the word's character n-grams."""

from typing import Any, Self

import keras
import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.networks.gaussian_head import Parameters
from tfseqgen.tokenizers.tokenizer import Tokenizer
from tfseqgen.tokenizers.word_tokenizer import JOINER

_SIZES = (2, 3, 4, 5)  # In characters, with a mark for each end of the word.
_MOST_WORDS = 100_000
_MOST_NGRAMS = 100_000
_PENALTY = 0.5
_ITERATIONS = 6


class SpelledPriors(keras.layers.Layer):
    """Maps words to the locations that their n-grams predict. They all get one wide scale.

    The n-grams' vectors are a ridge regression on the learned words' locations. So they cost
    training nothing, where fastText's cost several times the words' own.
    """

    def __init__(self, ngrams: int, vocabulary_size: int, latent_dim: int, **kwargs: Any) -> None:
        super().__init__(trainable=False, **kwargs)
        self.ngrams = ngrams

        def constant(name: str, *shape: int, dtype: str = "float32") -> keras.Variable:
            settings = {"initializer": "zeros", "trainable": False, "autocast": False}
            return self.add_weight(name=name, shape=shape, dtype=dtype, **settings)

        self.hashes = constant("hashes", ngrams, dtype="int64")  # In rising order.
        self.vectors = constant("vectors", ngrams, latent_dim)
        self.mean = constant("mean", latent_dim)
        self.scale = constant("scale")
        self.is_learned = constant("is_learned", vocabulary_size, dtype="int32")
        self.built = True

    @classmethod
    def fitted(cls, tokenizer: Tokenizer, ids: np.ndarray, priors: Parameters) -> Self:
        """Fit one to the `priors` of the learned words, whose `ids` have the commonest first."""
        locs, scales = (np.asarray(x) for x in priors)
        words = tf.constant([tokenizer.vocabulary[x] for x in ids[:_MOST_WORDS]], tf.string)
        hashes, design = _design(_ngram_hashes(words))
        mean = locs.mean(axis=0)
        vectors = _ridge(design, locs[:_MOST_WORDS] - mean)
        # It might lie wherever a learned word does, and be as broad as any.
        scale = np.sqrt(locs.var(axis=0).mean() + np.square(scales).max())
        is_learned = np.isin(np.arange(tokenizer.vocabulary_size), ids)
        layer = cls(len(hashes), tokenizer.vocabulary_size, locs.shape[1], dtype="float32")
        layer.set_weights([hashes, vectors, mean, scale, is_learned.astype(np.int32)])
        return layer

    def locs(self, words: tf.Tensor) -> tf.Tensor:
        """Return a location for each of the words [words], which are as the tokenizer has them."""
        ngrams, known = _ngram_hashes(words), tf.convert_to_tensor(self.hashes.value)
        places = tf.minimum(tf.searchsorted(known, ngrams.values), self.ngrams - 1)
        found = tf.where(tf.equal(tf.gather(known, places), ngrams.values))[:, 0]
        sums = tf.sparse.segment_sum(
            self.vectors.value,
            tf.gather(places, found),
            tf.gather(ngrams.value_rowids(), found),
            num_segments=ngrams.nrows(),
        )
        counts = tf.cast(tf.maximum(ngrams.row_lengths(), 1), tf.float32)
        return self.mean + sums * tf.math.rsqrt(counts)[:, None]

    def moved(
        self,
        tokenizer: Tokenizer,
        words: tf.Tensor,
        ids: tf.Tensor,
        priors: Parameters,
        posteriors: Parameters,
    ) -> Parameters:
        """Return the `posteriors`, with those of unknown words moved onto their spelled priors.

        Args:
            words, ids: of any one shape, and the words as the user wrote them.
            priors: those of the ids, which for an unknown word is that of all unknown words.
        """
        is_unknown = (ids > PADDING_ID) & tf.equal(tf.gather(self.is_learned.value, ids), 0)
        places = tf.where(is_unknown)
        tokens = tokenizer.split_tensor(tf.gather_nd(words, places))
        spelled = self.locs(tf.strings.reduce_join(tokens, axis=1))
        (prior_loc, prior_scale), (loc, scale) = priors, posteriors
        return (
            tf.tensor_scatter_nd_update(
                loc, places, spelled + tf.gather_nd(loc - prior_loc, places)
            ),
            tf.where(is_unknown[..., None], self.scale * (scale / prior_scale), scale),
        )


def _ngram_hashes(words: tf.Tensor) -> tf.RaggedTensor:
    words = tf.strings.lower(tf.strings.regex_replace(words, JOINER, ""), encoding="utf-8")
    ngrams = tf.strings.ngrams(
        tf.strings.unicode_split(words, "UTF-8"),
        _SIZES,
        separator="",
        pad_values=" ",
        padding_width=1,
    )
    return ngrams.with_values(tf.strings.to_hash_bucket_fast(ngrams.values, 2**62))


def _design(ngrams: tf.RaggedTensor) -> tuple[np.ndarray, scipy.sparse.csr_array]:
    """Return the commonest n-grams' hashes, and which words hold each: [words, n-grams]."""
    rows, lengths = ngrams.value_rowids().numpy(), ngrams.row_lengths().numpy()
    hashes, first, columns, counts = np.unique(ngrams.values.numpy(), True, True, True)
    kept = np.sort(np.lexsort((first, -counts))[:_MOST_NGRAMS])
    values = (lengths[rows] ** -0.5).astype(np.float32)
    design = scipy.sparse.csc_array((values, (rows, columns)), (len(lengths), len(hashes)))
    return hashes[kept], design[:, kept].tocsr()


def _ridge(design: scipy.sparse.csr_array, targets: np.ndarray) -> np.ndarray:
    """Return the weights of a ridge regression, after a few steps of conjugate gradients."""
    shape, turned = (design.shape[1], targets.shape[1]), design.T.tocsr()
    diagonal = design.power(2).sum(axis=0)[:, None] + np.float32(_PENALTY)

    def on_matrices(function: Any) -> scipy.sparse.linalg.LinearOperator:
        size = shape[0] * shape[1]
        return scipy.sparse.linalg.LinearOperator(
            (size, size), lambda x: function(x.reshape(shape)).ravel(), dtype=np.float32
        )

    weights, _ = scipy.sparse.linalg.cg(
        on_matrices(lambda x: turned @ (design @ x) + _PENALTY * x),
        (turned @ targets).ravel(),
        M=on_matrices(lambda x: x / diagonal),
        maxiter=_ITERATIONS,
    )
    return weights.reshape(shape)
