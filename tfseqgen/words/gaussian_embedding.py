"""The skip-gram's words: a table of priors, and an encoder that turns one into a posterior."""

import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfseqgen.errors import require_choice, require_count
from tfseqgen.networks.context_encoders import WindowEncoder
from tfseqgen.networks.gaussian_head import GaussianHead, Parameters, positive_scale
from tfseqgen.networks.sparse_embedding import SparseEmbedding
from tfseqgen.ops.rows import take_rows
from tfseqgen.words.densities import kl_from_standard, shared_noise
from tfseqgen.words.options import VARIANCES
from tfseqgen.words.word_order import OFFSETS, words_beside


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


class WordsInContext(NamedTuple):
    """Each word's prior N(loc, scale), and its posterior N(shift, factor) in the prior's units."""

    loc: tf.Tensor
    scale: tf.Tensor
    shift: tf.Tensor
    factor: tf.Tensor

    def posterior(self) -> Parameters:
        return self.loc + self.scale * self.shift, self.scale * self.factor

    def sample(self, seed: tf.Tensor) -> tf.Tensor:
        """Draw from the posteriors, which are rows [words, latent]."""
        noise = shared_noise(tf.shape(self.loc)[0], self.loc.shape[1], seed)
        return self.loc + self.scale * (self.shift + self.factor * noise)

    def kl(self) -> tf.Tensor:
        """Return KL(posterior || prior), which a change of units leaves as it is."""
        return kl_from_standard(self.shift, self.factor)


class WordsAt(NamedTuple):
    """Words whose z is one known point."""

    loc: tf.Tensor

    def posterior(self) -> tuple[tf.Tensor, None]:
        return self.loc, None

    def sample(self, seed: tf.Tensor) -> tf.Tensor:
        return self.loc


Latents = WordsInContext | WordsAt


class GaussianEmbedding(keras.layers.Layer):
    """Gives each word's prior, and its posterior among its neighbours.

    The encoder gives a shift of the prior's location, in units of its scale, and a factor for that
    scale. So a prior learns from the likelihood at once, and need not wait for the KL to draw it.
    With `word_order`, the encoder also reads which word is at each place right beside it.
    """

    def __init__(
        self,
        rows: int,
        latent_dim: int,
        width: int,
        window_radius: int,
        variance: str,
        *,
        tied: bool,
        word_order: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.latent_dim = require_count("latent_dim", latent_dim)
        spherical = require_choice("variance", variance, VARIANCES) == "spherical"
        self.priors = GaussianTable(rows, latent_dim, spherical=spherical, scores=tied)
        self.inputs = SparseEmbedding(rows, width)
        self.window = WindowEncoder(width, window_radius)
        self.beside = SparseEmbedding(rows, width) if word_order else None
        hidden = (1 + len(OFFSETS)) * width if word_order else width
        self.to_change = GaussianHead(hidden, latent_dim, spherical=spherical)
        self.built = True

    def call(self, ids: tf.Tensor, lines: tf.Tensor) -> tuple[Parameters, Parameters]:
        """Return priors and posteriors for ids [batch, length]. See `WindowEncoder` for `lines`."""
        words = self.in_context(ids, lines)
        return (words.loc, words.scale), words.posterior()

    def alone(self, ids: tf.Tensor) -> WordsAt:
        """Put ids [words] at their priors' locations, which needs no encoder and no draw."""
        return WordsAt(self.priors.locs(ids))

    def in_context(
        self, ids: tf.Tensor, lines: tf.Tensor, beside: tf.Tensor | None = None
    ) -> WordsInContext:
        """Read ids [batch, length]. Subsampled ones need the ids that were `beside` them."""
        distinct, places = tf.unique(tf.reshape(ids, [-1]))
        loc, scale, vectors = (
            take_rows(rows, tf.reshape(places, tf.shape(ids)))
            for rows in (*self.priors(distinct), self.inputs(distinct))
        )
        hidden = self.window(vectors, lines) / (2 * self.window.radius)
        if self.beside is not None:
            placed = self.beside(words_beside(ids, lines) if beside is None else beside)
            hidden = tf.concat([hidden, *tf.unstack(placed, len(OFFSETS), axis=2)], axis=2)
        shift, factor = self.to_change(hidden)
        return WordsInContext(loc, scale, shift, factor / math.log(2))
