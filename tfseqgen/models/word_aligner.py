import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import optimizers
from tfseqgen.alignment.symmetrization import agreement
from tfseqgen.errors import InputError, require_count
from tfseqgen.layers.jump_prior import JumpPrior
from tfseqgen.layers.lexicon import Lexicon
from tfseqgen.losses.hidden_markov import Expectations, forward_backward
from tfseqgen.losses.likelihood import take_rows
from tfseqgen.models.alignment_model import MAX_LENGTH, SIDES, AlignmentModel
from tfseqgen.text import END_ID, START_ID, Tokenizer, WordTokenizer
from tfseqgen.text.batching import Batch
from tfseqgen.text.texts import Texts

X = dict(null=0.25, refine=0.0, smooth=0.0, warm=0, t=None, rowc=False, lex=0.1, drop=0.0, l2=0.0, power=0.5, b1=0.0, b2=0.999, lr=0.02, temp=1.0, noise=0.0, sg=True)


class _Words(NamedTuple):
    """One language's distinct words. The start marker serves as NULL."""

    vectors: tf.Tensor
    biases: tf.Tensor
    log_normalizers: tf.Tensor  # Of each word's softmax over the other language.


class _Direction(NamedTuple):
    log_emissions: tf.Tensor  # [batch, given, generated]
    log_jumps: tf.Tensor
    expected: Expectations


@keras.saving.register_keras_serializable(package="tfseqgen")
class WordAligner(AlignmentModel):
    default_batch_tokens = 5000

    def __init__(
        self,
        source_tokenizer: Tokenizer,
        target_tokenizer: Tokenizer,
        *,
        width: int = 96,
        max_jump: int = 12,
        num_samples: int | None = 500,
        max_length: int = MAX_LENGTH,
        **kwargs: Any,
    ) -> None:
        super().__init__(source_tokenizer, target_tokenizer, max_length, **kwargs)
        self.width, self.max_jump, self.num_samples = width, max_jump, num_samples
        tokenizers = {"source": source_tokenizer, "target": target_tokenizer}
        self.lexicon = Lexicon(tokenizers, width, num_samples)
        self.source_jumps, self.target_jumps = (JumpPrior(width, max_jump) for _ in SIDES)
        self.built = True

    def describe(self, side: str, words: tf.Tensor) -> tf.Tensor:
        return self.lexicon.describe(side, words)

    def read_words(
        self, source_words: tf.Tensor, target_words: tf.Tensor, *, training: bool = False
    ) -> list[_Words]:
        features = {"source": source_words, "target": target_words}
        words = []
        for side, other in (SIDES, SIDES[::-1]):
            vectors, biases = self.lexicon.rows(side, features[side])
            if training and X["drop"]:
                vectors = tf.nn.dropout(vectors, X["drop"])
            if training and X["noise"]:
                vectors += X["noise"] * tf.random.normal(tf.shape(vectors))
            log_normalizers = self.lexicon.heads[other].log_normalizer(
                vectors, features[other][:, 0], training=training, rows=self.lexicon.rows_by_id(other)
            )
            words.append(_Words(vectors, biases, log_normalizers))
        return words

    def link_posteriors(
        self, words: list[_Words], source: tf.Tensor, target: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        forward, reverse = self._directions(words, source, target)
        if X["refine"]:
            hint = lambda links: (links + 0.05) ** X["refine"]
            forward, reverse = self._directions(words, source, target, hint(_flip(reverse.expected.links)), hint(_flip(forward.expected.links)))
        return forward.expected.links, _flip(reverse.expected.links)

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        o = optimizers.SparseAdam(X["lr"], beta_1=X["b1"], beta_2=X["b2"]); return o

    def batch_loss(self, batch: Batch, *, training: bool) -> tf.Tensor:
        source, target = batch["source"], batch["target"]
        words = self.read_words(batch["source_words"], batch["target_words"], training=training)
        forward, reverse = self._directions(words, source, target)
        agreed = (forward.expected.links * _flip(reverse.expected.links)) ** X["power"]
        expected = _expected_log_joint(forward, agreed, source, target)
        expected += _expected_log_joint(reverse, _flip(agreed), target, source)
        count = sum(tf.math.count_nonzero(x > END_ID, dtype=tf.float32) for x in (source, target))
        log_likelihood = forward.expected.log_likelihood + reverse.expected.log_likelihood
        self._loss_tracker.update_state(-tf.reduce_sum(log_likelihood) / count, count)
        if X["l2"]:
            expected -= X["l2"] * sum(tf.nn.l2_loss(w.vectors) for w in words)
        return -expected / count

    def _directions(
        self, words: list[_Words], source: tf.Tensor, target: tf.Tensor, a=1.0, b=1.0
    ) -> tuple[_Direction, _Direction]:
        sources, targets = (
            _Words(*(take_rows(values, places) for values in side))
            for side, places in zip(words, (source, target), strict=True)
        )
        scores = tf.matmul(sources.vectors, targets.vectors, transpose_b=True)
        return (
            _direction(scores, self.source_jumps, sources, targets, source, target, a),
            _direction(_flip(scores), self.target_jumps, targets, sources, target, source, b),
        )


def _direction(scores, prior, given, generated, given_places, places, hint) -> _Direction:
    log_emissions = scores + generated.biases[:, None] - given.log_normalizers[..., None]
    vectors = tf.stop_gradient(given.vectors) if X["sg"] else given.vectors
    log_jumps = prior(vectors * X["lex"], given_places > START_ID)
    emissions = tf.exp(tf.clip_by_value(tf.stop_gradient(log_emissions) * X["temp"], -40.0, 0.0))
    is_word, is_end = places > END_ID, tf.equal(places, END_ID)
    both_words = (given_places > END_ID)[..., None] & is_word[:, None]
    both_ends = tf.equal(given_places, END_ID)[..., None] & is_end[:, None]
    nulls = tf.where(is_word, X["null"] * emissions[:, 0], tf.cast(~is_end, tf.float32))
    emissions = tf.where(both_words, (1 - X["null"]) * emissions * hint, tf.cast(both_ends, tf.float32))
    uniform = tf.cast(given_places > START_ID, tf.float32)[:, None]
    uniform /= tf.reduce_sum(uniform, 2, keepdims=True)
    share = tf.where(X["t"].value < X["warm"], 1.0, X["smooth"])
    jumps = (1 - share) * tf.exp(log_jumps) + share * uniform
    return _Direction(log_emissions, log_jumps, forward_backward(emissions, nulls, jumps))


def _expected_log_joint(direction, links, given_places, places) -> tf.Tensor:
    is_word = tf.cast(places > END_ID, tf.float32)
    links *= is_word[:, None]
    nulls = tf.nn.relu(is_word - tf.reduce_sum(links, axis=1))
    links = tf.concat([nulls[:, None], links[:, 1:]], axis=1)
    return tf.reduce_sum(links * direction.log_emissions) + tf.reduce_sum(
        direction.expected.jumps * direction.log_jumps
    )


def _flip(matrices: tf.Tensor) -> tf.Tensor:
    return tf.transpose(matrices, [0, 2, 1])
