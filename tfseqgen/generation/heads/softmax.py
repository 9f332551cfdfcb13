"""The head of a model from scratch."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID, UNKNOWN_ID
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.heads.head import Decoded, Head, HeadState, Predictor
from tfseqgen.networks.backbone import State
from tfseqgen.networks.packing import Packing
from tfseqgen.networks.token_embedding import TokenEmbedding
from tfseqgen.ops.divergence import Logits
from tfseqgen.ops.softmax import MASKED, softmax_log_likelihood
from tfseqgen.samplers.blocks import BLOCK


@keras.saving.register_keras_serializable(package="tfseqgen")
class SoftmaxHead(Head):
    """A softmax over the backbone's output table, with a bias for each token.

    Args:
        domains: the number of domains. Each has a vector that is added to the decoder's inputs.
    """

    def __init__(self, vocabulary_size: int, width: int, *, domains: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocabulary_size = vocabulary_size
        self.width = width
        self.domains = domains
        self.output_bias = self.add_weight(
            name="output_bias", shape=(vocabulary_size,), initializer="zeros", autocast=False
        )
        if domains:
            self.domain_embedding = TokenEmbedding(domains, width, name="domain_embedding")

    def start(self, backbone: Any, condition: Condition, training: bool) -> tuple[State, HeadState]:
        state, _ = super().start(backbone, condition, training)
        return state, self._domain_state(condition)

    def encoder_states(self, backbone: Any, source_ids: tf.Tensor, training: bool) -> tf.Tensor:
        return backbone.encode(source_ids, training=training)

    def embed(self, backbone: Any, ids: tf.Tensor, head_state: HeadState) -> tf.Tensor:
        embedded = backbone.embed(ids)
        if not self.domains:
            return embedded
        domains = head_state["domain"]
        if ids.shape.rank == 2:  # A whole output, and not one step.
            domains = domains[:, None]
        return embedded + tf.cast(self.domain_embedding(domains), embedded.dtype)

    def logits(self, decoded: Decoded, allow_unknown: bool) -> tf.Tensor:
        table = decoded.backbone.output_table()
        # b: rows, t: positions, w: width, v: vocabulary.
        return tf.einsum("btw,vw->btv", decoded.hidden, table) + self._bias(allow_unknown)

    def log_probs(
        self, decoded: Decoded, ids: tf.Tensor, temperature: float, allow_unknown: bool
    ) -> tf.Tensor:
        packing = Packing(tf.not_equal(ids, PADDING_ID))
        hidden = packing.pack(decoded.hidden)
        table, bias = decoded.backbone.output_table(), self._bias(allow_unknown)
        if temperature != 1:
            hidden, bias = hidden / temperature, bias / temperature
        return packing.unpack(softmax_log_likelihood(hidden, table, bias, packing.pack(ids)))

    def factored_logits(self, backbone: Any, hidden: tf.Tensor) -> Logits:
        return Logits(hidden, backbone.output_table(), self._bias(allow_unknown=False))

    def predictor(self, backbone: Any) -> Predictor:
        """Return a predictor that makes the fewest passes over the vocabulary.

        Tokens that may not be written are masked after the softmax, so the rest keep the model's
        own log-probabilities.
        """
        columns = self._id_count + -self._id_count % BLOCK
        spare = [0, columns - self.vocabulary_size]
        bias = tf.pad(self._bias(allow_unknown=True), [spare], constant_values=MASKED)
        table = tf.pad(backbone.output_table(), [spare, [0, 0]])
        kernel = tf.concat([tf.transpose(table), bias[None]], axis=0)

        def predict(hidden: tf.Tensor, head_state: HeadState, forced: tf.Tensor) -> tuple:
            hidden = tf.cast(hidden, tf.float32)
            logits = tf.pad(hidden, [[0, 0], [0, 1]], constant_values=1) @ kernel
            logits = self._with_copies(logits, hidden, head_state)
            log_probs = tf.nn.log_softmax(logits)
            normalizers = logits[:, END_ID] - log_probs[:, END_ID]
            with tf.control_dependencies([normalizers]):  # Or the update would copy them all.
                log_probs = _without_unknown(log_probs, forced)
            masked = tf.cond(
                tf.size(forced) > 0, lambda: _only_forced(log_probs, forced), lambda: log_probs
            )
            return tf.ensure_shape(masked, [None, columns]), normalizers

        return predict

    def get_config(self) -> dict[str, Any]:
        sizes = {"vocabulary_size": self.vocabulary_size, "width": self.width}
        return {**super().get_config(), **sizes, "domains": self.domains}

    @property
    def _id_count(self) -> int:
        return self.vocabulary_size

    def _domain_state(self, condition: Condition) -> HeadState:
        return condition.spread({"domain": condition.domains}) if self.domains else {}

    def _bias(self, allow_unknown: bool) -> tf.Tensor:
        barred = [PADDING_ID, START_ID] if allow_unknown else [PADDING_ID, START_ID, UNKNOWN_ID]
        penalties = np.zeros(self.vocabulary_size, np.float32)
        penalties[barred] = MASKED
        return tf.convert_to_tensor(self.output_bias) + penalties

    def _with_copies(
        self, logits: tf.Tensor, hidden: tf.Tensor, head_state: HeadState
    ) -> tf.Tensor:
        return logits


def _without_unknown(log_probs: tf.Tensor, forced: tf.Tensor) -> tf.Tensor:
    """Mask the unknown token unless it is forced. Outside a branch, the update is made in place."""
    rows = tf.range(tf.shape(log_probs)[0])
    cells = tf.stack([rows, tf.fill(tf.shape(rows), UNKNOWN_ID)], axis=1)
    is_forced = tf.reduce_any(tf.equal(forced, UNKNOWN_ID), axis=1)
    values = tf.where(is_forced, tf.gather_nd(log_probs, cells), MASKED)
    return tf.tensor_scatter_nd_update(log_probs, cells, values)


def _only_forced(log_probs: tf.Tensor, forced: tf.Tensor) -> tf.Tensor:
    is_allowed = tf.equal(forced, PADDING_ID) | tf.equal(tf.range(tf.shape(log_probs)[1]), forced)
    return tf.where(is_allowed, log_probs, MASKED)
