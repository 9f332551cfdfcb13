from typing import Any

import keras
import tensorflow as tf

from tfseqgen.networks.gaussian_head import positive_scale
from tfseqgen.networks.sparse_embedding import SparseEmbedding


class GaussianTable(keras.layers.Layer):
    """Maps ids to a Gaussian's location and scale. A spherical one has a single scale.

    A table that `scores` words by their densities moves its scales slowly: a change in a scale
    counts once for each dimension, and at the usual pace would drown what the locations say.
    """

    def __init__(
        self, rows: int, latent_dim: int, *, spherical: bool, scores: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.locs = SparseEmbedding(rows, latent_dim, spread=0.02)
        self.scales = SparseEmbedding(rows, 1 if spherical else latent_dim, spread=0.0)
        self.start = 0.0 if scores else -1.5
        self.pace = 1 / latent_dim if scores else 1.0
        self.built = True

    def call(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.locs(ids), positive_scale(self.start + self.pace * self.scales(ids))
