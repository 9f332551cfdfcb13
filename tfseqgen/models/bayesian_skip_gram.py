from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import optimizers
from tfseqgen.engine.inputs import Corpus
from tfseqgen.engine.text_model import TextModel
from tfseqgen.errors import InputError, require_choice, require_count, require_positive
from tfseqgen.layers import ComplementarySumSampling
from tfseqgen.layers.context_encoders import WindowEncoder
from tfseqgen.layers.gaussian_head import GaussianHead
from tfseqgen.layers.gaussian_table import GaussianTable
from tfseqgen.layers.sparse_embedding import SparseEmbedding
from tfseqgen.layers.windows import neighbours, window_mask
from tfseqgen.losses import gaussian as gaussians
from tfseqgen.losses.likelihood import log_normalizer, log_normalizer_in_blocks, take_rows
from tfseqgen.models.export import TEXTS, export_functions
from tfseqgen.models.gaussian_words import GaussianWords, Parameters, distributions, gaussian
from tfseqgen.models.generator import check_tokenizer
from tfseqgen.storage import PathLike
from tfseqgen.text import PADDING_ID, UNKNOWN_ID, Tokenizer, WordTokenizer
from tfseqgen.text.batching import Batch
from tfseqgen.text.id_stream import IdStream, SkipGramBatches, keep_probabilities
from tfseqgen.text.streams import as_stream
from tfseqgen.text.texts import Texts, as_texts

DECODERS = ("softmax", "css", "gaussian", "hinge")
X = dict(lr=0.02, b1=0.0, b2=0.999, kl=1.0, power=1.0, dyn=False, noise=True, tied=True, emb=0.1)


@keras.saving.register_keras_serializable(package="tfseqgen")
class BayesianSkipGram(GaussianWords, TextModel):
    default_batch_tokens = 4000

    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        latent_dim: int = 100,
        window_radius: int = 5,
        variance: str = "spherical",
        decoder: str = "gaussian",
        num_samples: int = 256,
        margin: float | None = 5.0,
        subsampling: float | None = 1e-4,
        stop_words: Texts = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.tokenizer = check_tokenizer(tokenizer)
        self.latent_dim = require_count("latent_dim", latent_dim)
        self.window_radius = window_radius
        self.variance = require_choice("variance", variance, ("spherical", "diagonal"))
        self.decoder = require_choice("decoder", decoder, DECODERS)
        self.num_samples, self.margin, self.subsampling = num_samples, margin, subsampling
        self.stop_words = tuple(as_texts(stop_words, "stop_words"))
        size, spherical = tokenizer.vocabulary_size, variance == "spherical"
        self.priors = GaussianTable(size, latent_dim, spherical=spherical)
        self.outputs = self.priors if X["tied"] else GaussianTable(size, latent_dim, spherical=spherical)
        self.embedding = SparseEmbedding(size, latent_dim, spread=X["emb"])
        self.context = WindowEncoder(latent_dim, window_radius)
        self.to_gaussian = GaussianHead(latent_dim, latent_dim, spherical=spherical)
        if decoder in ("softmax", "css"):
            self.head = ComplementarySumSampling(size, latent_dim, num_samples=num_samples if decoder == "css" else None)
        self.counts = self.add_weight(name="counts", shape=(size,), dtype="int64", initializer="zeros", trainable=False)
        self.seeds = keras.random.SeedGenerator()
        self.logs = [keras.metrics.Mean(name=name) for name in ("reconstruction", "kl")]
        distributions()
        self.built = True

    def known_ids(self):
        ids = np.flatnonzero(self.counts.numpy())
        return ids[ids > UNKNOWN_ID]

    def parameters_alone(self, ids):
        return self.priors(ids)

    def parameters_in_context(self, ids):
        return self.to_gaussian(self.context(self.embedding(ids), ids > 0) / (2 * self.window_radius))

    def substitute_scores(self, ids, position, candidates):
        loc, scale = (x[0, position] for x in self.parameters_in_context(tf.constant(ids[None])))
        return -gaussian(loc, scale).kl_divergence(gaussian(*self.priors(tf.constant(candidates))))

    def read_corpus(self, x: Any, y: Any = None) -> Corpus:
        return as_stream(x), None

    def make_batches(self, corpus, batch_tokens, batch_size, *, training):
        stream = corpus[0][0] if isinstance(corpus[0], tuple) else IdStream(corpus[0], self.word_ids, self.tokenizer.vocabulary_size)
        if training:
            self.counts.assign_add(stream.counts)
        return SkipGramBatches(stream, keep_probabilities(self.counts.numpy(), self.subsampling), batch_tokens or self.default_batch_tokens)

    def default_optimizer(self):
        return optimizers.SparseAdam(X["lr"], beta_1=X["b1"], beta_2=X["b2"])

    def batch_loss(self, batch: Batch, *, training: bool) -> tf.Tensor:
        ids, lines = batch["ids"], batch["lines"][None]
        distinct, places = tf.unique(ids)
        seen = window_mask(lines, self.window_radius)[0]
        if X["dyn"]:
            r = self.window_radius
            seen *= np.array([(r + 1 - abs(o)) / r for o in range(-r, r + 1) if o], "f")
        hidden = self.context(self.embedding(ids)[None], lines)[0] / (2 * self.window_radius)
        loc, scale = self.to_gaussian(hidden)
        prior = [take_rows(x, places) for x in self.priors(distinct)]
        q = gaussian(loc, scale)
        if self.variance == "spherical":
            ratio = tf.square(scale / prior[1])[:, 0]
            kl = 0.5 * (self.latent_dim * (ratio - 1 - tf.math.log(ratio)) + tf.reduce_sum(tf.math.squared_difference(loc, prior[0]), 1) / tf.square(prior[1][:, 0]))
        else:
            kl = q.kl_divergence(gaussian(*prior))
        seed = lambda: tf.cast(self.seeds.next(), tf.int32)
        z = loc + scale * tf.random.stateless_normal(tf.shape(loc), seed()) if X["noise"] and self.decoder != "hinge" else loc
        def band(h, w, b):
            return tf.stack([tf.reduce_sum(h * x[0], 1) for x in neighbours(w[None], self.window_radius)], 1) + tf.stack(neighbours(b[None], self.window_radius), 2)[0]
        if self.decoder in ("softmax", "css"):
            log_p = band(z, *self.head.rows(ids)) - self.head.log_normalizer(z, distinct, training=training)[:, None]
        else:
            spherical = self.variance == "spherical"
            h = gaussians.statistics(z, spherical=spherical, scale=scale if self.decoder == "hinge" else None)
            scores = band(h, *(take_rows(x, places) for x in gaussians.natural_parameters(*self.outputs(distinct))))
            drawn = tf.gather(ids, tf.random.stateless_uniform([self.num_samples], seed(), 0, tf.size(ids), tf.int32))
            w, b = gaussians.natural_parameters(*self.outputs(drawn))
            if self.decoder == "gaussian":
                log_p = -tf.nn.softplus(log_normalizer(h, w, b)[:, None] - scores)
            else:
                others = tf.matmul(h, w, transpose_b=True) + b
                cols = tf.random.stateless_uniform(tf.shape(scores), seed(), 0, self.num_samples, tf.int32)
                log_p = -tf.nn.relu(self.margin + tf.gather(others, cols, batch_dims=1) - scores)
        reconstruction = tf.reduce_sum(log_p * seen, 1)
        losses = X["kl"] * kl - reconstruction
        for log, value in zip((self._loss_tracker, *self.logs), (losses, reconstruction, kl)):
            log.update_state(value)
        return tf.reduce_mean(losses)
