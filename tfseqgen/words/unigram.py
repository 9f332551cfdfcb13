"""The words' shares of a text, as a decoder's prior over them and as its source of draws."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.engine import replicas

COMMON_WORDS = 20_000  # Enough for a normaliser that only ranks substitutes.


class WithUnigram:
    """A mixin for a layer with `seeds`, whose constructor calls `add_unigram`."""

    add_weight: Any
    seeds: keras.random.SeedGenerator

    def add_unigram(self, rows: int) -> None:
        settings = {"shape": (rows,), "initializer": "zeros", "trainable": False}
        self.log_shares = self.add_weight(name="log_shares", **settings)
        self.bounds = self.add_weight(name="bounds", dtype="float64", autocast=False, **settings)

    def set_unigram(self, shares: np.ndarray) -> None:
        self.log_shares.assign(np.log(np.maximum(shares, 1e-30)))
        self.bounds.assign(np.cumsum(shares))

    def draw(self, count: Any) -> tf.Tensor:
        """Draw ids by their shares."""
        bounds, seed = tf.convert_to_tensor(self.bounds.value), replicas.next_seed(self.seeds)
        points = tf.random.stateless_uniform([count], seed, 0, bounds[-1], tf.float64)
        return tf.searchsorted(bounds, points, side="right")


def sampled_log_ratios(scores: tf.Tensor, log_sums: tf.Tensor, draws: int) -> tf.Tensor:
    """Estimate log P(c | z) / p(c), from c's score and the log sum exp of drawn words' scores.

    Counting c itself among the draws bounds the estimate.
    """
    return tf.math.log(draws + 1.0) - tf.nn.softplus(log_sums - scores)
