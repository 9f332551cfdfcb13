"""A new model's encoder and decoder, as Keras layers for users' own networks."""

from typing import Any

import keras
import tensorflow as tf

from tfseqgen.errors import require_count
from tfseqgen.networks.packing import Packing, pack_memory
from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.networks.transformer.modules import Mode
from tfseqgen.networks.transformer.stack import DecoderState, Stack


class _StackLayer(Stack):
    def __init__(self, key: str, architecture: Architecture, **kwargs: Any) -> None:
        super().__init__(key, architecture, **kwargs)
        self.supports_masking = True

    def compute_output_shape(self, inputs_shape: tuple) -> tuple:
        return inputs_shape

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "width": self.architecture.width,
            "depth": len(self.blocks),
            "heads": self.architecture.num_heads,
            "dropout": self.architecture.dropout,
        }

    def _read_padded(
        self, inputs: tf.Tensor, mask: tf.Tensor | None, state: DecoderState, training: bool
    ) -> tf.Tensor:
        output = self.read(inputs, Packing.of(inputs, mask).mask, state, Mode(training))
        return tf.cast(output.padded(), self.compute_dtype)


@keras.saving.register_keras_serializable(package="tfseqgen")
class TransformerEncoder(_StackLayer):
    """Reads embeddings [batch, time, width] in both directions. It adds the positions itself.

    >>> TransformerEncoder(16)(tf.ones([2, 5, 16])).shape
    TensorShape([2, 5, 16])
    """

    def __init__(
        self, width: int, *, depth: int = 2, heads: int = 4, dropout: float = 0.1, **kwargs: Any
    ) -> None:
        depth = require_count("depth", depth)
        architecture = Architecture.small(width, heads, dropout, encoder_depth=depth)
        super().__init__("encoder", architecture, **kwargs)

    def call(
        self, inputs: tf.Tensor, mask: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        return self._read_padded(inputs, mask, {}, training)


@keras.saving.register_keras_serializable(package="tfseqgen")
class TransformerDecoder(_StackLayer):
    """Reads embeddings [batch, time, width] from left to right. It adds the positions itself.

    With `reads_memory` it attends to a memory [batch, source, width], such as an encoder's output.

    >>> TransformerDecoder(16)(tf.ones([2, 5, 16]), memory=tf.ones([2, 7, 16])).shape
    TensorShape([2, 5, 16])
    """

    def __init__(
        self,
        width: int,
        *,
        depth: int = 2,
        heads: int = 4,
        dropout: float = 0.1,
        reads_memory: bool = True,
        **kwargs: Any,
    ) -> None:
        depth = require_count("depth", depth)
        architecture = Architecture.small(width, heads, dropout, decoder_depth=depth)
        super().__init__("decoder", architecture, reads_memory=reads_memory, **kwargs)

    def call(
        self,
        inputs: tf.Tensor,
        memory: tf.Tensor | None = None,
        inputs_mask: tf.Tensor | None = None,
        memory_mask: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        state = self.initial_state(tf.shape(inputs)[0], memory, memory_mask)
        return self._read_padded(inputs, inputs_mask, state, training)

    def initial_state(
        self, rows: tf.Tensor, memory: tf.Tensor | None = None, memory_mask: tf.Tensor | None = None
    ) -> DecoderState:
        """Return the state of `rows` sequences before their first position."""
        packed = pack_memory(memory, memory_mask, is_read=self.reads_memory)
        return self.empty_state(rows) if packed is None else self.state_from_memory(*packed, Mode())

    def step(
        self, inputs: tf.Tensor, position: tf.Tensor, state: DecoderState
    ) -> tuple[tf.Tensor, DecoderState]:
        """Return the outputs [rows, width] for one position's embeddings, and the next state."""
        hidden, state = self.advance(inputs, position, state, Mode())
        return tf.cast(hidden, self.compute_dtype), state

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "reads_memory": self.reads_memory}
