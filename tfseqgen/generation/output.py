"""A generator's last layer: from the decoder's states to the next token's distribution."""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfseqgen.data.ids import END_ID, PADDING_ID, UNKNOWN_ID
from tfseqgen.generation.pointer import Pointer, add_copies
from tfseqgen.networks.packing import Packing
from tfseqgen.ops.softmax import MASKED, copying_log_likelihood, softmax_log_likelihood
from tfseqgen.samplers.blocks import BLOCK

# What the head keeps of the condition, with a row for each output.
HeadState = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Output:
    """A softmax over the vocabulary. States are [rows, length, width], in float32."""

    table: tf.Tensor
    bias: tf.Tensor

    @property
    def size(self) -> int:
        return self.table.shape[0]

    def logits(self, hidden: tf.Tensor, head_state: HeadState) -> tf.Tensor:
        return tf.einsum("btw,vw->btv", hidden, self.table) + self.bias

    def log_probs(
        self, hidden: tf.Tensor, head_state: HeadState, ids: tf.Tensor, temperature: float
    ) -> tf.Tensor:
        packing = Packing(tf.not_equal(ids, PADDING_ID))
        hidden, bias = packing.pack(hidden), self.bias
        if temperature != 1:
            hidden, bias = hidden / temperature, bias / temperature
        return packing.unpack(softmax_log_likelihood(hidden, self.table, bias, packing.pack(ids)))

    def predictor(self) -> Callable[..., tuple[tf.Tensor, tf.Tensor]]:
        """A function from one position's states [rows, width] to log-probabilities, for a sampler,
        and to what each row's logits exceed them by, in the fewest passes over the vocabulary.

        Its last argument, [rows, 1] or [rows, 0], holds the token that a row must write, or
        padding. Tokens that may not be written are masked after the softmax, so the rest keep the
        model's own log-probabilities. The columns are padded to the samplers' blocks.
        """
        columns = self.size + -self.size % BLOCK
        spare = [0, columns - self.table.shape[0]]
        bias = tf.pad(self.bias, [spare], constant_values=MASKED)
        kernel = tf.concat([tf.transpose(tf.pad(self.table, [spare, [0, 0]])), bias[None]], axis=0)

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

    def _with_copies(
        self, logits: tf.Tensor, hidden: tf.Tensor, head_state: HeadState
    ) -> tf.Tensor:
        return logits


@dataclasses.dataclass(frozen=True)
class CopyingOutput(Output):
    """One softmax over the vocabulary and the source's places (Gu et al., 2016).

    A token's probability is that of writing it plus that of copying it. The ids past the
    vocabulary are those of `text.copying`.
    """

    pointer: Pointer
    max_length: int

    @property
    def size(self) -> int:
        return self.table.shape[0] + self.max_length

    def logits(self, hidden: tf.Tensor, head_state: HeadState) -> tf.Tensor:
        spare = [[0, 0], [0, 0], [0, self.max_length]]
        logits = tf.pad(super().logits(hidden, head_state), spare, constant_values=MASKED)
        memory, source_ids = head_state["copyable"]
        return add_copies(logits, self.pointer(hidden, memory, source_ids), source_ids[:, None])

    def log_probs(
        self, hidden: tf.Tensor, head_state: HeadState, ids: tf.Tensor, temperature: float
    ) -> tf.Tensor:
        memory, source_ids = head_state["copyable"]
        matches = tf.equal(ids[..., None], source_ids[:, None])
        is_lost = (ids >= self.table.shape[0]) & ~tf.reduce_any(matches, axis=2)
        ids = tf.where(is_lost, UNKNOWN_ID, ids)
        if temperature != 1:  # It applies to the sum of both ways, as it does in a sampler.
            log_probs = tf.nn.log_softmax(self.logits(hidden, head_state) / temperature)
            return tf.where(ids > PADDING_ID, tf.gather(log_probs, ids, batch_dims=2), 0.0)
        packing = Packing(tf.not_equal(ids, PADDING_ID))
        scores = self.pointer(hidden, memory, source_ids)
        places = tf.cast(tf.where(packing.mask), tf.int32)
        hidden, ids, scores, matches = (
            tf.gather_nd(each, places) for each in (hidden, ids, scores, matches)
        )
        return packing.unpack(
            copying_log_likelihood(hidden, self.table, self.bias, ids, scores, matches)
        )

    def _with_copies(
        self, logits: tf.Tensor, hidden: tf.Tensor, head_state: HeadState
    ) -> tf.Tensor:
        memory, source_ids = head_state["copyable"]
        scores = self.pointer(hidden[:, None], memory, source_ids)[:, 0]
        return add_copies(logits, scores, source_ids)


def _without_unknown(log_probs: tf.Tensor, forced: tf.Tensor) -> tf.Tensor:
    """Unless it is forced. Outside a branch, the update is made in place."""
    rows = tf.range(tf.shape(log_probs)[0])
    cells = tf.stack([rows, tf.fill(tf.shape(rows), UNKNOWN_ID)], axis=1)
    is_forced = tf.reduce_any(tf.equal(forced, UNKNOWN_ID), axis=1)
    values = tf.where(is_forced, tf.gather_nd(log_probs, cells), MASKED)
    return tf.tensor_scatter_nd_update(log_probs, cells, values)


def _only_forced(log_probs: tf.Tensor, forced: tf.Tensor) -> tf.Tensor:
    is_allowed = tf.equal(forced, PADDING_ID) | tf.equal(tf.range(tf.shape(log_probs)[1]), forced)
    return tf.where(is_allowed, log_probs, MASKED)
