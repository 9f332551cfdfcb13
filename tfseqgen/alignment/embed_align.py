from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import optimizers
from tfseqgen.alignment import substitutes
from tfseqgen.alignment.alignment_model import SIDES, AlignmentModel
from tfseqgen.data.batching import Batch
from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID, UNKNOWN_ID
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.engine import replicas
from tfseqgen.engine.export import TEXTS
from tfseqgen.engine.logs import mean_log
from tfseqgen.engine.text_model import BatchLoss, add_counter
from tfseqgen.errors import InputError, require_count, require_positive
from tfseqgen.networks.complementary_sum_sampling import ComplementarySumSampling
from tfseqgen.networks.context_encoders import make_context_encoder
from tfseqgen.networks.gaussian_head import GaussianHead, Parameters
from tfseqgen.networks.gaussian_words import GaussianWords, Use, distributions, gaussian
from tfseqgen.networks.precision import full_precision
from tfseqgen.networks.sparse_embedding import SparseEmbedding
from tfseqgen.ops.remembered import Remembered
from tfseqgen.tokenizers.tokenizer import Tokenizer

_IMPOSSIBLE = -1e9
_CANDIDATES_AT_ONCE = 256


class ElboTerms(NamedTuple):
    """The terms of each pair's ELBO, in nats: the two log-likelihoods, less `kl`."""

    source_log_likelihood: tf.Tensor
    target_log_likelihood: tf.Tensor
    kl: tf.Tensor


@keras.saving.register_keras_serializable(package="tfseqgen")
class EmbedAlign(GaussianWords, AlignmentModel):
    """Gaussian embeddings of source words, learned by aligning (Rios, Aziz and Sima'an, 2018).

    Each source word x_i, and NULL, has a latent z_i ~ N(0, I). It generates x_i, and each target
    word comes from one z_i, chosen uniformly. For links alone, `WordAligner` is far better.

    Args:
        encoder: what the posterior of z_i reads. "embedding": x_i alone. "bilstm": the sentence.
            "mean": x_i and the mean of the other words. "window": x_i and its neighbours.
        width: of the embeddings and the encoder.
        num_samples: for complementary sum sampling. None gives the full softmax.
        kl_weight: of the KL in training, where 1 makes the loss the negative ELBO.
        annealing_steps: the weight rises from 0 over this many steps.
        word_dropout: the share of words that a context encoder reads as unknown in training, and
            must still generate. Without it, the encoder copies the word and ignores the rest.
        stop_words: are read as the unknown token, in either language. For rare words, give the
            tokenizers a `min_count` or a `max_size`.
        max_length: a pair with more words on a side is passed over.
    """

    methods = ("forward",)

    @full_precision
    def __init__(
        self,
        source_tokenizer: Tokenizer,
        target_tokenizer: Tokenizer,
        *,
        encoder: str = "embedding",
        latent_dim: int = 100,
        width: int = 128,
        window_radius: int = 3,
        num_samples: int | None = 1000,
        kl_weight: float = 0.05,
        annealing_steps: int = 1000,
        word_dropout: float = 0.25,
        stop_words: Texts = (),
        max_length: int = 256,
        **kwargs: Any,
    ) -> None:
        super().__init__(source_tokenizer, target_tokenizer, max_length, **kwargs)
        self.tokenizer = source_tokenizer
        self.latent_dim = require_count("latent_dim", latent_dim)
        self.encoder = encoder
        self.width = width
        self.window_radius = window_radius
        self.num_samples = num_samples
        self.kl_weight = require_positive("kl_weight", kl_weight, or_zero=True)
        self.annealing_steps = require_count("annealing_steps", annealing_steps, minimum=0)
        if not 0 <= word_dropout < 1:
            raise InputError(f"word_dropout must be from 0 to under 1, not {word_dropout!r}")
        self.word_dropout = word_dropout
        self.hides_words = word_dropout > 0 and encoder != "embedding"
        self.stop_words = tuple(as_texts(stop_words, "stop_words"))
        tokenizers = (source_tokenizer, target_tokenizer)
        self._read_as = {
            side: tf.constant(tokenizer.ids_without(self.stop_words))
            for side, tokenizer in zip(SIDES, tokenizers, strict=True)
        }
        self.embedding = SparseEmbedding(source_tokenizer.vocabulary_size, width)
        self.context = make_context_encoder(encoder, width, window_radius)
        self.to_gaussian = GaussianHead(self.context.output_width, latent_dim)
        self.source_head, self.target_head = (
            ComplementarySumSampling(side.vocabulary_size, latent_dim, num_samples=num_samples)
            for side in tokenizers
        )
        self.steps = add_counter(self, "steps")
        self.seeds = keras.random.SeedGenerator()
        self._whitening: Remembered[substitutes.Whitening] = Remembered()
        self._elbo_tracker = mean_log("elbo", higher_is_better=True)
        self._source_tracker = mean_log("source_log_likelihood", higher_is_better=True)
        self._target_tracker = mean_log("target_log_likelihood", higher_is_better=True)
        self._kl_tracker = mean_log("kl", higher_is_better=False)
        distributions()  # Imported now, and not in the middle of a trace.
        self.built = True

    def prior(self) -> Any:
        """Return N(0, I), the prior of every word."""
        return gaussian(tf.zeros([self.latent_dim]), tf.ones([self.latent_dim]))

    def call(self, x: tf.Tensor) -> Parameters:
        """Return the posteriors' parameters, for padded ids [batch, length] starting with NULL."""
        return self.to_gaussian(self.context(self.embedding(x), x > PADDING_ID))

    def elbo_terms(self, x: tf.Tensor, y: tf.Tensor, *, training: bool = False) -> ElboTerms:
        """Return E_q[sum_i log P(x_i | z_i)], E_q[sum_j log P(y_j | z)], sum_i KL(q_i || prior).

        `x` and `y` are padded ids, and `x` starts with NULL. The expectations take one sample.
        """
        words = tf.where(x > PADDING_ID)  # From here on there is a row for each, and no padding.
        read = self._with_hidden_words(x) if training and self.hides_words else x
        posterior = gaussian(*(tf.gather_nd(values, words) for values in self(read)))
        z = posterior.sample(seed=replicas.next_seed(self.seeds))
        log_p_x = self.source_head(z, tf.gather_nd(x, words), training=training)
        log_m = tf.math.log(tf.math.count_nonzero(x, 1, keepdims=True, dtype=tf.float32))
        log_p_y = tf.reduce_logsumexp(self._log_emissions(z, x, y, training), axis=1) - log_m
        kl = posterior.kl_divergence(self.prior())
        return ElboTerms(
            tf.math.unsorted_segment_sum(log_p_x, words[:, 0], tf.shape(x)[0]),
            tf.reduce_sum(tf.where(y > PADDING_ID, log_p_y, 0.0), axis=1),
            tf.math.unsorted_segment_sum(kl, words[:, 0], tf.shape(x)[0]),
        )

    def batch_loss(self, batch: Batch, *, training: bool) -> BatchLoss:
        x = _without_end(tf.gather(batch["source_words"][:, 0], batch["source"]))[:, :-1]
        y = _without_end(tf.gather(batch["target_words"][:, 0], batch["target"]))[:, 1:-1]
        terms = self.elbo_terms(x, y, training=training)
        log_likelihood = terms.source_log_likelihood + terms.target_log_likelihood
        losses = self._current_kl_weight(training) * terms.kl - log_likelihood
        self._elbo_tracker.update_state(log_likelihood - terms.kl)
        self._source_tracker.update_state(terms.source_log_likelihood)
        self._target_tracker.update_state(terms.target_log_likelihood)
        self._kl_tracker.update_state(terms.kl)
        words = tf.math.count_nonzero(x, dtype=tf.float32)
        per_pair = (tf.reduce_mean(losses), tf.size(losses))
        return BatchLoss(tf.reduce_sum(losses) / words, words, logged=per_pair)

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.SparseAdam(0.01)

    def describe(self, side: str, words: tf.Tensor) -> tf.Tensor:
        tokenizer = self.source_tokenizer if side == "source" else self.target_tokenizer
        return tf.gather(self._read_as[side], tokenizer.encode_words(words))[:, None]

    def read_words(self, source_words: tf.Tensor, target_words: tf.Tensor) -> list[tf.Tensor]:
        return [source_words[:, 0], target_words[:, 0]]

    def link_posteriors(
        self, words: list[tf.Tensor], source: tf.Tensor, target: tf.Tensor, *evidence: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        x, y = _without_end(tf.gather(words[0], source)), tf.gather(words[1], target)
        z = tf.gather_nd(self(x)[0], tf.where(x > PADDING_ID))
        posterior = tf.nn.softmax(self._log_emissions(z, x, y, training=False), axis=1)
        return posterior, posterior

    def further_endpoints(self) -> dict[str, Any]:
        return {"posterior": (self.serve_posterior, [TEXTS])}

    def word_ids(self, words: tf.Tensor) -> tf.Tensor:
        return self.describe("source", words)[:, 0]

    def known_ids(self) -> np.ndarray:
        return np.flatnonzero(self._read_as["source"].numpy() > UNKNOWN_ID)

    def parameters_alone(self, ids: tf.Tensor) -> Parameters:
        loc, scale = self.parameters_in_context(ids[:, None])
        return loc[:, 0], scale[:, 0]

    def parameters_in_context(self, ids: tf.Tensor) -> Parameters:
        loc, scale = self(tf.pad(ids, [[0, 0], [1, 0]], constant_values=START_ID))
        return loc[:, 1:], scale[:, 1:]

    def substitute_scores(self, use: Use, candidates: np.ndarray) -> Any:
        """Score candidates by a round trip through the other language, and by their fit."""
        # Every step of training moves this layer.
        key = self.to_gaussian.to_loc.kernel.numpy().tobytes()
        whitening = self._whitening.get(key, lambda: substitutes.whitening_of(self))
        row, place = tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.int32)
        specs = tuple(map(tf.TensorSpec.from_tensor, whitening))
        graph = self._graph(self._score_substitutes, (), specs, row, place, row)
        request = whitening, use.ids.astype(np.int32), use.position
        blocks = np.array_split(candidates, -(-len(candidates) // _CANDIDATES_AT_ONCE))
        return np.concatenate([graph(*request, x.astype(np.int32)) for x in blocks])

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "encoder": self.encoder,
            "latent_dim": self.latent_dim,
            "width": self.width,
            "window_radius": self.window_radius,
            "num_samples": self.num_samples,
            "kl_weight": self.kl_weight,
            "annealing_steps": self.annealing_steps,
            "word_dropout": self.word_dropout,
            "stop_words": list(self.stop_words),
        }

    def _score_substitutes(self, *request: Any) -> tf.Tensor:
        return substitutes.substitute_scores(self, *request)

    def _with_hidden_words(self, x: tf.Tensor) -> tf.Tensor:
        draws = tf.random.stateless_uniform(tf.shape(x), replicas.next_seed(self.seeds))
        return tf.where((x > END_ID) & (draws < self.word_dropout), UNKNOWN_ID, x)

    def _log_emissions(self, z: tf.Tensor, x: tf.Tensor, y: tf.Tensor, training: bool) -> tf.Tensor:
        """Return log P(y_j | z_i) [batch, i, j], from a row of `z` for each word of `x`."""
        words, shape = tf.where(x > PADDING_ID), tf.shape(x, tf.int64)
        target_words = tf.boolean_mask(y, y > PADDING_ID)
        log_normalizers = self.target_head.log_normalizer(z, target_words, training=training)
        vectors, biases = self.target_head.rows(y)
        z = tf.scatter_nd(words, z, [shape[0], shape[1], self.latent_dim])
        scores = tf.matmul(z, vectors, transpose_b=True) + biases[:, None]
        log_emissions = scores - tf.scatter_nd(words, log_normalizers, shape)[..., None]
        return tf.where((x > PADDING_ID)[..., None], log_emissions, _IMPOSSIBLE)

    def _current_kl_weight(self, training: bool) -> tf.Tensor | float:
        if not training or not self.annealing_steps:
            return self.kl_weight
        steps = tf.cast(self.steps.assign_add(1), tf.float32)
        return self.kl_weight * tf.minimum(steps / self.annealing_steps, 1.0)


def _without_end(ids: tf.Tensor) -> tf.Tensor:
    return tf.where(tf.equal(ids, END_ID), PADDING_ID, ids)
