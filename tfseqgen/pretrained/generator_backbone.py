import keras
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.errors import InputError
from tfseqgen.networks.backbone import State
from tfseqgen.networks.configurable.stack import Read
from tfseqgen.ops.softmax import MASKED
from tfseqgen.pretrained.checkpoint_backbone import CheckpointBackbone


@keras.saving.register_keras_serializable(package="tfseqgen")
class GeneratorBackbone(CheckpointBackbone):
    """A pretrained encoder-decoder, or a decoder-only network whose condition is its prompt."""

    @property
    def is_decoder_only(self) -> bool:
        return not self.architecture.encoder_depth

    def start(
        self, rows: tf.Tensor, condition: tf.Tensor | None, *, training: bool = False
    ) -> State:
        decoder, mode = self.transformer.decoder, self.mode(training)
        if condition is None:
            if not self.is_decoder_only:
                raise InputError("a pretrained encoder-decoder needs sources")
            return decoder.empty_state(rows)
        inputs, mask = self.embed(condition), tf.not_equal(condition, PADDING_ID)
        if self.is_decoder_only:
            return decoder.state_from_prompt(decoder.read(inputs, mask, {}, mode))
        memory: Read = self.transformer.encoder.read(inputs, mask, {}, mode)
        return decoder.state_from_memory(memory, mode)

    def without_last_token(self, state: State) -> State:
        """A prompt's state as if its last token were unread, so that it can be the first input."""
        lengths, bias = state["prompt_length"] - 1, state["prompt_bias"]
        last = tf.one_hot(lengths, tf.shape(bias)[3], on_value=MASKED)
        return {**state, "prompt_length": lengths, "prompt_bias": bias + last[:, None, None]}

    def decode(
        self, state: State, inputs: tf.Tensor, mask: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        return self.transformer.decoder.read(inputs, mask, state, self.mode(training)).padded()

    def step(self, state: State, inputs: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, State]:
        return self.transformer.decoder.step(inputs, position, state, self.mode())

    def output_table(self) -> tf.Tensor:
        """In the checkpoint's own order, which spares a copy of it in every step."""
        table = self.transformer.embedding if self.architecture.is_tied else self.transformer.head
        return tf.convert_to_tensor(table.weight)

    def output_bias(self) -> tf.Tensor | None:
        if not self.architecture.has_output_bias:
            return None
        return tf.convert_to_tensor(self.transformer.output_bias.weight)[0]
