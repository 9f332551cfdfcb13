from typing import Any

import keras
import tensorflow as tf

from tfseqgen.networks.decoder import Decoder, State
from tfseqgen.networks.normalization import RootMeanSquareNorm
from tfseqgen.networks.packing import Packing
from tfseqgen.networks.transformer_block import TransformerBlock, sinusoids
from tfseqgen.ops.softmax import MASKED


@keras.saving.register_keras_serializable(package="tfseqgen")
class TransformerDecoder(Decoder):
    """Reads embeddings [batch, time, width] from left to right. It adds the positions itself.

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
        super().__init__(width, depth, heads, dropout, reads_memory, **kwargs)
        self.blocks = [
            TransformerBlock(width, heads, dropout, reads_memory=reads_memory) for _ in range(depth)
        ]
        self.norm = RootMeanSquareNorm(width)
        self.built = True

    def call(
        self,
        inputs: tf.Tensor,
        memory: tf.Tensor | None = None,
        inputs_mask: tf.Tensor | None = None,
        memory_mask: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        packing = Packing.of(inputs, inputs_mask)
        state = self.initial_state(tf.shape(inputs)[0], memory, memory_mask)
        positions = tf.range(tf.shape(inputs)[1])
        bias = packing.key_bias() + tf.where(positions <= positions[:, None], 0.0, MASKED)
        hidden = packing.pack(inputs + tf.cast(sinusoids(positions, self.width), inputs.dtype))
        hidden = self.dropout(hidden, training=training)
        for index, block in enumerate(self.blocks):
            hidden, _ = block.transform(
                hidden, packing=packing, bias=bias, training=training, **_memory(state, index)
            )
        return packing.unpack(self.norm(hidden))

    def initial_state(
        self, rows: tf.Tensor, memory: tf.Tensor | None = None, memory_mask: tf.Tensor | None = None
    ) -> State:
        self._check_memory(memory)
        state = {"past": [block.self_attention.nothing_remembered(rows) for block in self.blocks]}
        if memory is not None:
            packing = Packing.of(memory, memory_mask)
            packed = packing.pack(memory)
            state["memory_bias"] = packing.key_bias()
            state["memory"] = [
                block.memory_attention.remember(packed, packing) for block in self.blocks
            ]
        return state

    def step(self, inputs: tf.Tensor, position: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        hidden = inputs + tf.cast(sinusoids(tf.reshape(position, [1]), self.width), inputs.dtype)
        past = []
        for index, block in enumerate(self.blocks):
            hidden, seen = block.transform(
                hidden, past=state["past"][index], **_memory(state, index)
            )
            past.append(seen)
        return self.norm(hidden), {**state, "past": past}


def _memory(state: State, block: int) -> dict[str, Any]:
    if "memory" not in state:
        return {}
    return {"memory": state["memory"][block], "memory_bias": state["memory_bias"]}
