"""P(context word | z), for each word of running text and each of its neighbours."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.engine import replicas
from tfseqgen.networks.complementary_sum_sampling import ComplementarySumSampling
from tfseqgen.networks.windows import neighbours, window_scores
from tfseqgen.ops.softmax import log_normalizer_in_blocks, log_sum_exp
from tfseqgen.words.densities import natural_parameters, statistics
from tfseqgen.words.gaussian_embedding import GaussianTable, Latents
from tfseqgen.words.unigram import COMMON_WORDS, WithUnigram, sampled_log_ratios


class ContextDecoder(keras.layers.Layer):
    """Scores a context word c as features(z) . rows(c). The last feature is 1, for a bias."""

    def __init__(self, radius: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.radius = radius
        self.seeds = keras.random.SeedGenerator()
        self.built = True

    def reconstruction(self, words: Latents, ids: tf.Tensor, training: bool) -> tf.Tensor:
        """Estimate E_q[log P(c | z)] for each word's neighbours c, [words, 2 * radius]."""
        raise NotImplementedError

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def fits(self, z: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """Return log P(c | z) [points, ids], up to a term for each c, over the common words."""
        raise NotImplementedError

    def set_unigram(self, shares: np.ndarray) -> None:
        """Take each word's share of the training text, if the decoder uses it."""

    def _scores(self, features: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        distinct, places = tf.unique(ids)
        return window_scores(features, self.rows(distinct), places, self.radius)

    def _fits(self, features: tf.Tensor, ids: tf.Tensor, log_shares: tf.Tensor) -> tf.Tensor:
        log_shares = log_shares[:COMMON_WORDS]
        rows = self.rows(tf.concat([ids, tf.range(len(log_shares))], axis=0))
        scores = tf.matmul(features, rows, transpose_b=True)
        own, common = tf.split(scores, [len(ids), -1], axis=1)
        return own - tf.reduce_logsumexp(common + log_shares, axis=1, keepdims=True)

    def _seed(self) -> tf.Tensor:
        return replicas.next_seed(self.seeds)


class SoftmaxDecoder(ContextDecoder):
    """P(c | z) = softmax(affine(z)): in full, or by complementary sum sampling."""

    def __init__(self, rows: int, latent_dim: int, radius: int, num_samples: int | None) -> None:
        super().__init__(radius)
        self.head = ComplementarySumSampling(rows, latent_dim, num_samples=num_samples)

    def reconstruction(self, words: Latents, ids: tf.Tensor, training: bool) -> tf.Tensor:
        z = words.sample(self._seed())
        log_normalizers = self.head.log_normalizer(z, ids, training=training)
        return self._scores(_with_ones(z), ids) - log_normalizers[:, None]

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        vectors, biases = self.head.rows(ids)
        return tf.concat([vectors, biases[:, None]], axis=1)

    def fits(self, z: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        return self._fits(_with_ones(z), ids, tf.zeros([self.head.vocabulary_size]))


class GaussianDecoder(WithUnigram, ContextDecoder):
    """P(c | z) is proportional to p(c) N(z | c's Gaussian), where p is the unigram distribution.

    The normaliser is the mean density of words drawn from p. Training estimates it from
    `num_samples` that the batch shares.
    """

    def __init__(self, table: GaussianTable, radius: int, num_samples: int) -> None:
        super().__init__(radius)
        self.table = table
        self.num_samples = num_samples
        self.spherical = table.scales.table.shape[1] == 1
        self.add_unigram(table.scales.table.shape[0])

    def reconstruction(self, words: Latents, ids: tf.Tensor, training: bool) -> tf.Tensor:
        features = statistics(words.sample(self._seed()), spherical=self.spherical)
        scores = self._scores(features, ids)
        if training:
            others = log_sum_exp(features, tf.transpose(self.rows(self.draw(self.num_samples))))
            ratios = sampled_log_ratios(scores, others[:, None], self.num_samples)
        else:
            rows = self.rows(tf.range(self.log_shares.shape[0]))
            exact = log_normalizer_in_blocks(features, rows, self.log_shares.value)
            ratios = scores - exact[:, None]
        log_shares = neighbours(tf.gather(self.log_shares.value, ids), self.radius)
        return ratios + tf.transpose(tf.stack(log_shares))

    def rows(self, ids: tf.Tensor) -> tf.Tensor:
        return natural_parameters(*self.table(ids))

    def fits(self, z: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        return self._fits(statistics(z, spherical=self.spherical), ids, self.log_shares.value)


class HingeDecoder(GaussianDecoder):
    """Scores c as -max(0, margin + KL(q || c's Gaussian) - KL(q || a word drawn from p)).

    With no margin it is the plain difference, which Jensen's inequality leaves of the normaliser.
    That lies above the likelihood and has no bound, so neither form gives an ELBO.
    """

    def __init__(self, table: GaussianTable, radius: int, margin: float | None) -> None:
        super().__init__(table, radius, num_samples=1)
        self.margin = margin

    def reconstruction(self, words: Latents, ids: tf.Tensor, training: bool) -> tf.Tensor:
        # q's entropy cancels, which leaves the expected log-densities.
        loc, scale = words.posterior()
        features = statistics(loc, spherical=self.spherical, scale=scale)
        drawn = self.draw(tf.size(ids))
        lead = self._scores(features, ids) - self._scores(features, drawn)
        return lead if self.margin is None else -tf.nn.relu(self.margin - lead)


def _with_ones(z: tf.Tensor) -> tf.Tensor:
    return tf.pad(z, [[0, 0], [0, 1]], constant_values=1)
