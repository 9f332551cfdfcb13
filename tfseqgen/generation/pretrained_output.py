import dataclasses
from collections.abc import Callable

import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.generation.output import HeadState
from tfseqgen.networks.packing import Packing
from tfseqgen.ops.softmax import large_softmax_log_likelihood
from tfseqgen.pretrained.ids import RESERVED, IdMap
from tfseqgen.samplers.blocks import BLOCK


@dataclasses.dataclass(frozen=True)
class PretrainedOutput:
    """`Output` for a table in a checkpoint's own order, which is too large to copy in a step."""

    table: tf.Tensor
    bias: tf.Tensor | None
    scale: float
    id_map: IdMap

    def logits(self, hidden: tf.Tensor, head_state: HeadState) -> tf.Tensor:
        flat = self.id_map.our_columns(self._own_logits(tf.reshape(hidden, [-1, hidden.shape[2]])))
        return tf.reshape(flat, [tf.shape(hidden)[0], tf.shape(hidden)[1], flat.shape[1]])

    def log_probs(
        self, hidden: tf.Tensor, head_state: HeadState, ids: tf.Tensor, temperature: float
    ) -> tf.Tensor:
        packing = Packing(tf.not_equal(ids, PADDING_ID))
        hidden = packing.pack(hidden) * (self.scale / temperature)
        bias = None if self.bias is None else self.bias / temperature
        targets = self.id_map.their_tensor(packing.pack(ids))
        return packing.unpack(large_softmax_log_likelihood(hidden, self.table, bias, targets))

    def predictor(self) -> Callable[..., tuple[tf.Tensor, tf.Tensor]]:
        spare = -(RESERVED + self.id_map.rows) % BLOCK

        def predict(hidden: tf.Tensor, head_state: HeadState, forced: tf.Tensor) -> tuple:
            logits = self._own_logits(hidden)
            log_probs = tf.nn.log_softmax(logits)
            return self.id_map.our_columns(log_probs, spare), logits[:, 0] - log_probs[:, 0]

        return predict

    def _own_logits(self, hidden: tf.Tensor) -> tf.Tensor:
        # With the table on the left, which for a few rows is up to ten times as fast.
        logits = tf.transpose(tf.matmul(self.table, hidden * self.scale, transpose_b=True))
        return logits if self.bias is None else logits + self.bias
