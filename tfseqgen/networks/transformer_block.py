"""The parts that the Transformer's encoder and decoder share."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.networks.attention import Attention, KeysAndValues, projection
from tfseqgen.networks.dropout import ByteDropout
from tfseqgen.networks.normalization import unit_rms
from tfseqgen.networks.packing import Packing


def sinusoids(positions: tf.Tensor, width: int) -> tf.Tensor:
    """Position encodings, [..., width]: all the sines, then all the cosines."""
    frequencies = 1e4 ** (-np.arange(0, width, 2) / width)
    angles = tf.cast(positions, tf.float32)[..., None] * frequencies.astype(np.float32)
    return tf.concat([tf.sin(angles), tf.cos(angles)], axis=-1)[..., :width]


class TransformerBlock(keras.layers.Layer):
    """Self-attention, optional attention to a memory, and a feed-forward net, each pre-normed."""

    def __init__(
        self, width: int, heads: int, dropout: float, *, reads_memory: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.self_attention = Attention(width, heads)
        if reads_memory:
            self.memory_attention = Attention(width, heads)
        self.expand = projection(width, 2 * width, "expand")
        self.contract = projection(2 * width, width, "contract", gain=0.5)
        self.dropout = ByteDropout(dropout)
        self.built = True

    def transform(
        self,
        inputs: tf.Tensor,
        *,
        packing: Packing | None = None,
        bias: tf.Tensor | None = None,
        past: KeysAndValues | None = None,
        memory: KeysAndValues | None = None,
        memory_bias: tf.Tensor | None = None,
        training: bool = False,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        """Returns the outputs, and the keys and values of `past` and `inputs` together."""
        normed = unit_rms(inputs)
        seen = self.self_attention.keys_and_values(normed, packing)
        if past is not None:
            seen = KeysAndValues(*(tf.concat(pair, 2) for pair in zip(past, seen, strict=True)))
        update = self.self_attention.attend(normed, seen, bias, packing)
        hidden = inputs + self.dropout(update, training=training)
        if memory is not None:
            normed = unit_rms(hidden)
            update = self.memory_attention.attend(normed, memory, memory_bias, packing)
            hidden += self.dropout(update, training=training)
        update = self.contract(tf.nn.relu(self.expand(unit_rms(hidden))))
        return hidden + self.dropout(update, training=training), seen
