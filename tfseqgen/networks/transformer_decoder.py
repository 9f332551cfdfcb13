from typing import Any

import keras
import tensorflow as tf

from tfseqgen.networks.attention import KeysAndValues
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

    def read_prompt(self, inputs: tf.Tensor, mask: tf.Tensor, *, training: bool = False) -> State:
        _, cache = self._transform(self.initial_state(tf.shape(inputs)[0]), inputs, mask, training)
        return {
            "cache": cache,
            "prompt_bias": Packing(mask).key_bias(),
            "prompt_lengths": tf.math.count_nonzero(mask, axis=1, dtype=tf.int32),
        }

    def decode(
        self, state: State, inputs: tf.Tensor, mask: tf.Tensor | None, *, training: bool = False
    ) -> tf.Tensor:
        return self._transform(state, inputs, mask, training)[0]

    def initial_state(
        self, rows: tf.Tensor, memory: tf.Tensor | None = None, memory_mask: tf.Tensor | None = None
    ) -> State:
        self._check_memory(memory)
        state = {"cache": [block.self_attention.empty_cache(rows) for block in self.blocks]}
        if memory is not None:
            packing = Packing.of(memory, memory_mask)
            packed = packing.pack(memory)
            state["memory_bias"] = packing.key_bias()
            state["memory"] = [
                block.memory_attention.keys_and_values(packed, packing) for block in self.blocks
            ]
        return state

    def step(self, inputs: tf.Tensor, position: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        positions, bias = tf.reshape(position, [1]), None
        if "prompt_bias" in state:
            positions += state["prompt_lengths"]
            bias = tf.pad(state["prompt_bias"], [[0, 0], [0, 0], [0, 0], [0, position + 1]])
        hidden = inputs + tf.cast(sinusoids(positions, self.width), inputs.dtype)
        cache = []
        for index, block in enumerate(self.blocks):
            hidden, seen = block.transform(
                hidden, bias=bias, past=state["cache"][index], **_memory(state, index)
            )
            cache.append(seen)
        return self.norm(hidden), {**state, "cache": cache}

    def _transform(
        self, state: State, inputs: tf.Tensor, mask: tf.Tensor | None, training: bool
    ) -> tuple[tf.Tensor, list[KeysAndValues]]:
        """The outputs, and each block's keys and values."""
        packing = Packing.of(inputs, mask)
        positions = tf.range(tf.shape(inputs)[1])
        bias = packing.key_bias() + tf.where(positions <= positions[:, None], 0.0, MASKED)
        has_prompt = "prompt_bias" in state
        if has_prompt:
            prompt_bias = tf.tile(state["prompt_bias"], [1, 1, tf.size(positions), 1])
            bias = tf.concat([prompt_bias, bias], axis=3)
            positions += state["prompt_lengths"][:, None]
        hidden = packing.pack(inputs + tf.cast(sinusoids(positions, self.width), inputs.dtype))
        hidden = self.dropout(hidden, training=training)
        cache = []
        for index, block in enumerate(self.blocks):
            hidden, seen = block.transform(
                hidden,
                packing=packing,
                bias=bias,
                past=state["cache"][index] if has_prompt else None,
                training=training,
                **_memory(state, index),
            )
            cache.append(seen)
        return packing.unpack(self.norm(hidden)), cache


def _memory(state: State, block: int) -> dict[str, Any]:
    if "memory" not in state:
        return {}
    return {"memory": state["memory"][block], "memory_bias": state["memory_bias"]}
