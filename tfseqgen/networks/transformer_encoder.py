from typing import Any

import keras
import tensorflow as tf

from tfseqgen.networks.normalization import RootMeanSquareNorm
from tfseqgen.networks.packing import Packing
from tfseqgen.networks.stack import Stack
from tfseqgen.networks.transformer_block import TransformerBlock, sinusoids


@keras.saving.register_keras_serializable(package="tfseqgen")
class TransformerEncoder(Stack):
    """Reads embeddings [batch, time, width] in both directions. It adds the positions itself.

    >>> TransformerEncoder(16)(tf.ones([2, 5, 16])).shape
    TensorShape([2, 5, 16])
    """

    def __init__(
        self, width: int, *, depth: int = 2, heads: int = 4, dropout: float = 0.1, **kwargs: Any
    ) -> None:
        super().__init__(width, depth, dropout, **kwargs)
        self.heads = heads
        self.blocks = [
            TransformerBlock(width, heads, dropout, reads_memory=False) for _ in range(depth)
        ]
        self.norm = RootMeanSquareNorm(width)
        self.built = True

    def call(
        self, inputs: tf.Tensor, mask: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        packing = Packing.of(inputs, mask)
        positions = sinusoids(tf.range(tf.shape(inputs)[1]), self.width)
        hidden = packing.pack(inputs + tf.cast(positions, inputs.dtype))
        hidden, bias = self.dropout(hidden, training=training), packing.key_bias()
        for block in self.blocks:
            hidden, _ = block.transform(hidden, packing=packing, bias=bias, training=training)
        return packing.unpack(self.norm(hidden))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads}
