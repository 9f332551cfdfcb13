"""P(the word at each place right beside a word | z), in the text as it was written."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.engine import replicas
from tfseqgen.networks.sparse_embedding import SparseEmbedding
from tfseqgen.networks.windows import neighbours, window_mask
from tfseqgen.ops.softmax import log_normalizer_in_blocks, log_sum_exp

REACH = 2  # Places on each side.
OFFSETS = np.array([x for x in range(-REACH, REACH + 1) if x])
_WIDTH = 32
_DRAWS = 64


class WordOrder(keras.layers.Layer):
    """P(c | z, place) is proportional to p(c) exp(z A . c's vector for that place).

    A window has no order, and subsampling has taken most of its common words. These places have
    both, so z must also say how its word fits into a phrase.
    """

    def __init__(self, rows: int, latent_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._unit = latent_dim**-0.5  # Adam's steps suit numbers of about 1.
        self.projection = self.add_weight(
            name="projection",
            shape=(latent_dim, _WIDTH),
            initializer=keras.initializers.RandomNormal(stddev=1.0),
        )
        self.vectors = SparseEmbedding(rows * len(OFFSETS), _WIDTH, spread=0.02)
        self.log_shares = self.add_weight(
            name="log_shares", shape=(rows,), initializer="zeros", trainable=False
        )
        self.bounds = self.add_weight(
            name="bounds",
            shape=(rows,),
            initializer="zeros",
            dtype="float64",
            trainable=False,
            autocast=False,
        )
        self.seeds = keras.random.SeedGenerator()
        self.built = True

    def set_unigram(self, shares: np.ndarray) -> None:
        """Take each word's share of the text, before subsampling."""
        self.log_shares.assign(np.log(np.maximum(shares, 1e-30)))
        self.bounds.assign(np.cumsum(shares))

    def log_probs(self, z: tf.Tensor, beside: tf.Tensor, *, training: bool = False) -> tf.Tensor:
        """Return log P(c | z) for the ids `beside` [words, places], and 0 where one is padding.

        Training estimates the normalisers as the Gaussian decoder does.
        """
        features = tf.matmul(z, self._unit * self.projection)
        scores = tf.reduce_sum(features[:, None] * self._rows(beside), axis=2)
        others = self._draw() if training else tf.range(self.log_shares.shape[0])
        tables = tf.unstack(self._rows(others[:, None]), axis=1)
        if training:
            sums = tf.stack([log_sum_exp(features, tf.transpose(x)) for x in tables], axis=1)
            ratios = tf.math.log(_DRAWS + 1.0) - tf.nn.softplus(sums - scores)
        else:
            sums = [log_normalizer_in_blocks(features, x, self.log_shares.value) for x in tables]
            ratios = scores - tf.stack(sums, axis=1)
        return tf.where(beside > PADDING_ID, ratios + tf.gather(self.log_shares.value, beside), 0.0)

    def _rows(self, ids: tf.Tensor) -> tf.Tensor:
        return self.vectors(ids * len(OFFSETS) + tf.range(len(OFFSETS)))

    def _draw(self) -> tf.Tensor:
        bounds, seed = tf.convert_to_tensor(self.bounds.value), replicas.next_seed(self.seeds)
        points = tf.random.stateless_uniform([_DRAWS], seed, 0, bounds[-1], tf.float64)
        return tf.searchsorted(bounds, points, side="right")


def words_beside(ids: tf.Tensor, lines: tf.Tensor) -> tf.Tensor:
    """Return the ids at `OFFSETS` from each of `ids` [batch, length], or padding past its line."""
    shifted = tf.transpose(tf.stack(neighbours(tf.transpose(ids), REACH)))
    return shifted * tf.cast(window_mask(lines, REACH), ids.dtype)
