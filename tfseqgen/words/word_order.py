"""P(the word at each place right beside a word | z), in the text as it was written."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.networks.sparse_embedding import SparseEmbedding
from tfseqgen.networks.windows import neighbours, window_mask
from tfseqgen.ops.softmax import log_normalizer_in_blocks, log_sum_exp
from tfseqgen.words.unigram import COMMON_WORDS, WithUnigram, sampled_log_ratios

REACH = 2  # Places on each side.
OFFSETS = np.array([x for x in range(-REACH, REACH + 1) if x])
_WIDTH = 32
_DRAWS = 64


class WordOrder(WithUnigram, keras.layers.Layer):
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
        self.add_unigram(rows)  # Of the text before subsampling.
        self.seeds = keras.random.SeedGenerator()
        self.built = True

    def log_probs(self, z: tf.Tensor, beside: tf.Tensor, *, training: bool = False) -> tf.Tensor:
        """Return log P(c | z) for the ids `beside` [words, places], and 0 where one is padding."""
        features = tf.matmul(z, self._unit * self.projection)
        scores = tf.reduce_sum(features[:, None] * self._rows(beside), axis=2)
        others = self.draw(_DRAWS) if training else tf.range(self.log_shares.shape[0])
        tables = tf.unstack(self._rows(others[:, None]), axis=1)
        if training:
            sums = tf.stack([log_sum_exp(features, tf.transpose(x)) for x in tables], axis=1)
            ratios = sampled_log_ratios(scores, sums, _DRAWS)
        else:
            sums = [log_normalizer_in_blocks(features, x, self.log_shares.value) for x in tables]
            ratios = scores - tf.stack(sums, axis=1)
        return tf.where(beside > PADDING_ID, ratios + tf.gather(self.log_shares.value, beside), 0.0)

    def fits(self, z: tf.Tensor, beside: tf.Tensor) -> tf.Tensor:
        """Return log P(c | z) [points, places] for one row of ids, up to a term for each c.

        The normaliser is over the common words. A place with padding gets 0.
        """
        features = tf.matmul(z, self._unit * self.projection)
        log_shares = self.log_shares.value[:COMMON_WORDS]
        tables = tf.unstack(self._rows(tf.range(len(log_shares))[:, None]), axis=1)
        logits = (tf.matmul(features, x, transpose_b=True) + log_shares for x in tables)
        sums = tf.stack([tf.reduce_logsumexp(x, axis=1) for x in logits], axis=1)
        scores = tf.matmul(features, self._rows(beside), transpose_b=True)
        return tf.where(beside > PADDING_ID, scores - sums, 0.0)

    def _rows(self, ids: tf.Tensor) -> tf.Tensor:
        return self.vectors(ids * len(OFFSETS) + tf.range(len(OFFSETS)))


def words_beside(ids: tf.Tensor, lines: tf.Tensor) -> tf.Tensor:
    """Return the ids at `OFFSETS` from each of `ids` [batch, length], or padding past its line."""
    shifted = tf.transpose(tf.stack(neighbours(tf.transpose(ids), REACH)))
    return shifted * tf.cast(window_mask(lines, REACH), ids.dtype)
