"""The head of a pretrained generator."""

import keras
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID, START_ID
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.heads.head import Decoded, Head, HeadState, Predictor
from tfseqgen.networks.backbone import State
from tfseqgen.networks.packing import Packing
from tfseqgen.ops.divergence import Logits
from tfseqgen.ops.softmax import large_softmax_log_likelihood
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.ids import RESERVED
from tfseqgen.samplers.blocks import BLOCK


@keras.saving.register_keras_serializable(package="tfseqgen")
class CheckpointHead(Head):
    """A softmax over a checkpoint's table, which stays in its own order: it is too large to copy.

    A decoder-only checkpoint has no token between a prompt and its completion. So the prompt's last
    token is the first input, where other models have the start token.
    """

    def start(
        self, backbone: GeneratorBackbone, condition: Condition, training: bool
    ) -> tuple[State, HeadState]:
        if backbone.has_encoder:
            return super().start(backbone, condition, training)
        state = backbone.start(condition.count, condition.ids, training=training)
        state = backbone.without_last_token(state)
        first = tf.gather(condition.ids, state["prompt_length"], batch_dims=1)
        return condition.spread((state, {"first_input": first}))

    def embed(
        self, backbone: GeneratorBackbone, ids: tf.Tensor, head_state: HeadState
    ) -> tf.Tensor:
        if "first_input" in head_state:
            first = head_state["first_input"]
            if ids.shape.rank == 2:  # A whole output, and not one step.
                first = first[:, None]
            ids = tf.where(tf.equal(ids, START_ID), first, ids)
        return backbone.embed(ids)

    def decode(
        self,
        backbone: GeneratorBackbone,
        condition: Condition,
        target_ids: tf.Tensor,
        training: bool,
    ) -> Decoded:
        if backbone.has_encoder or condition.repeats is not None:
            return super().decode(backbone, condition, target_ids, training)
        # With a prompt for each target, one pass over both has half as many matrix products.
        prompts = condition.ids
        is_read = tf.not_equal(target_ids[:, 1:], PADDING_ID)
        ids = tf.concat([prompts, tf.where(is_read, target_ids[:, :-1], PADDING_ID)], axis=1)
        mask = tf.not_equal(ids, PADDING_ID)
        hidden = backbone.decode({}, backbone.embed(ids), mask, training=training)
        last = tf.math.count_nonzero(prompts, axis=1, dtype=tf.int32) - 1
        is_last = tf.one_hot(last, tf.shape(prompts)[1])[:, None]
        of_prompts, of_targets = tf.split(hidden, [tf.shape(prompts)[1], -1], axis=1)
        hidden = tf.concat([is_last @ of_prompts, of_targets], axis=1)
        return Decoded(backbone, tf.ensure_shape(hidden, [None, None, backbone.width]), {})

    def logits(self, decoded: Decoded, allow_unknown: bool) -> tf.Tensor:
        backbone, hidden, _ = decoded
        flat = tf.reshape(hidden, [-1, hidden.shape[2]])
        logits = _own_logits(backbone, flat, backbone.output_table(), backbone.output_bias())
        logits = backbone.id_map.our_columns(logits)
        return tf.reshape(logits, [tf.shape(hidden)[0], tf.shape(hidden)[1], logits.shape[1]])

    def log_probs(
        self, decoded: Decoded, ids: tf.Tensor, temperature: float, allow_unknown: bool
    ) -> tf.Tensor:
        backbone, hidden, _ = decoded
        packing = Packing(tf.not_equal(ids, PADDING_ID))
        hidden = packing.pack(hidden) * (backbone.architecture.output_scale / temperature)
        table, bias = backbone.output_table(), backbone.output_bias()
        if bias is not None:
            bias /= temperature
        targets = backbone.id_map.their_tensor(packing.pack(ids))
        return packing.unpack(large_softmax_log_likelihood(hidden, table, bias, targets))

    def factored_logits(self, backbone: GeneratorBackbone, hidden: tf.Tensor) -> Logits:
        bias = backbone.output_bias()
        bias = tf.zeros([backbone.id_map.rows]) if bias is None else bias
        return Logits(hidden * backbone.architecture.output_scale, backbone.output_table(), bias)

    def predictor(self, backbone: GeneratorBackbone) -> Predictor:
        table, bias = backbone.output_table(), backbone.output_bias()
        spare = -(RESERVED + backbone.id_map.rows) % BLOCK

        def predict(hidden: tf.Tensor, head_state: HeadState, forced: tf.Tensor) -> tuple:
            logits = _own_logits(backbone, hidden, table, bias)
            log_probs = tf.nn.log_softmax(logits)
            return backbone.id_map.our_columns(log_probs, spare), logits[:, 0] - log_probs[:, 0]

        return predict


def _own_logits(
    backbone: GeneratorBackbone, hidden: tf.Tensor, table: tf.Tensor, bias: tf.Tensor | None
) -> tf.Tensor:
    """Return the logits of hidden states [rows, width], in the checkpoint's order."""
    scaled = hidden * backbone.architecture.output_scale
    # With the table on the left, which for a few rows is up to ten times as fast.
    logits = tf.transpose(tf.matmul(table, scaled, transpose_b=True))
    return logits if bias is None else logits + bias
