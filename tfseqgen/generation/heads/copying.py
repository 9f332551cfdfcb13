"""A head that can point at a word of the source instead of writing one."""

from typing import Any

import keras
import tensorflow as tf

from tfseqgen.data.ids import END_ID, PADDING_ID, UNKNOWN_ID
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.heads.head import Decoded, HeadState
from tfseqgen.generation.heads.softmax import SoftmaxHead
from tfseqgen.networks.backbone import State
from tfseqgen.networks.packing import Packing
from tfseqgen.networks.projection import projection
from tfseqgen.ops.rows import take_rows
from tfseqgen.ops.softmax import MASKED, copying_log_likelihood


@keras.saving.register_keras_serializable(package="tfseqgen")
class CopyingHead(SoftmaxHead):
    """One softmax over the vocabulary and the source's places (Gu et al., 2016).

    A token's probability is that of writing it plus that of copying it. The ids past the
    vocabulary are those of `tokenizers.copying`, one for each of a source's `max_length` places.
    """

    copies = True

    def __init__(self, vocabulary_size: int, width: int, *, max_length: int, **kwargs: Any) -> None:
        super().__init__(vocabulary_size, width, **kwargs)
        self.max_length = max_length
        self.pointer = Pointer(width, name="pointer")

    def start(self, backbone: Any, condition: Condition, training: bool) -> tuple[State, HeadState]:
        memory = self.encoder_states(backbone, condition.ids, training)
        state = backbone.start_from(memory, condition.ids)
        state, copyable = condition.spread((state, (memory, condition.ids)))
        return state, {**self._domain_state(condition), "copyable": copyable}

    def encoder_states(self, backbone: Any, source_ids: tf.Tensor, training: bool) -> tf.Tensor:
        return super().encoder_states(backbone, self._known(source_ids), training)

    def embed(self, backbone: Any, ids: tf.Tensor, head_state: HeadState) -> tf.Tensor:
        return super().embed(backbone, self._known(ids), head_state)

    def logits(self, decoded: Decoded, allow_unknown: bool) -> tf.Tensor:
        logits = super().logits(decoded, allow_unknown)
        logits = tf.pad(logits, [[0, 0], [0, 0], [0, self.max_length]], constant_values=MASKED)
        memory, source_ids = decoded.head_state["copyable"]
        return add_copies(
            logits, self.pointer(decoded.hidden, memory, source_ids), source_ids[:, None]
        )

    def log_probs(
        self, decoded: Decoded, ids: tf.Tensor, temperature: float, allow_unknown: bool
    ) -> tf.Tensor:
        backbone, hidden, head_state = decoded
        memory, source_ids = head_state["copyable"]
        matches = tf.equal(ids[..., None], source_ids[:, None])
        is_lost = (ids >= self.vocabulary_size) & ~tf.reduce_any(matches, axis=2)
        ids = tf.where(is_lost, UNKNOWN_ID, ids)
        if temperature != 1:  # It applies to the sum of both ways, as it does in a sampler.
            log_probs = tf.nn.log_softmax(self.logits(decoded, allow_unknown) / temperature)
            return tf.where(ids > PADDING_ID, tf.gather(log_probs, ids, batch_dims=2), 0.0)
        packing = Packing(tf.not_equal(ids, PADDING_ID))
        scores = self.pointer(hidden, memory, source_ids)
        places = tf.cast(tf.where(packing.mask), tf.int32)
        hidden, ids, scores, matches = (
            tf.gather_nd(padded, places) for padded in (hidden, ids, scores, matches)
        )
        table, bias = backbone.output_table(), self._bias(allow_unknown)
        return packing.unpack(copying_log_likelihood(hidden, table, bias, ids, scores, matches))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "max_length": self.max_length}

    @property
    def _id_count(self) -> int:
        return self.vocabulary_size + self.max_length

    def _known(self, ids: tf.Tensor) -> tf.Tensor:
        """A copied word outside the vocabulary has the unknown token's embedding."""
        return tf.where(ids < self.vocabulary_size, ids, UNKNOWN_ID)

    def _with_copies(
        self, logits: tf.Tensor, hidden: tf.Tensor, head_state: HeadState
    ) -> tf.Tensor:
        memory, source_ids = head_state["copyable"]
        scores = self.pointer(hidden[:, None], memory, source_ids)[:, 0]
        return add_copies(logits, scores, source_ids)


class Pointer(keras.layers.Layer):
    """Gives the logit of copying each place of a source, [rows, length, source]."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = width
        self.query = projection(width, width, "query")
        self.supports_masking = self.built = True

    def call(self, hidden: tf.Tensor, memory: tf.Tensor, source_ids: tf.Tensor) -> tf.Tensor:
        scores = tf.cast(tf.matmul(self.query(hidden), memory, transpose_b=True), tf.float32)
        may_copy = tf.equal(source_ids, END_ID) | (source_ids > UNKNOWN_ID)
        return tf.where(may_copy[:, None], scores * self.width**-0.5, MASKED)


def add_copies(logits: tf.Tensor, scores: tf.Tensor, source_ids: tf.Tensor) -> tf.Tensor:
    """Return log(exp(logit) + the sum of exp(score) over the places that hold the token).

    Args:
        logits: [..., tokens]
        scores: [..., source]
        source_ids: ids that broadcast to the scores
    """
    flat, size = tf.reshape(logits, [-1]), tf.shape(logits)[-1]
    starts = tf.reshape(tf.range(0, tf.size(flat), size), tf.shape(logits)[:-1])
    cells, kinds = tf.unique(tf.reshape(starts[..., None] + source_ids, [-1]))
    own, scores, count = take_rows(flat, cells), tf.reshape(scores, [-1]), tf.size(cells)
    peak = tf.stop_gradient(tf.maximum(own, tf.math.unsorted_segment_max(scores, kinds, count)))
    copied = tf.math.unsorted_segment_sum(tf.exp(scores - tf.gather(peak, kinds)), kinds, count)
    merged = peak + tf.math.log(tf.exp(own - peak) + copied)
    return tf.reshape(tf.tensor_scatter_nd_update(flat, cells[:, None], merged), tf.shape(logits))
