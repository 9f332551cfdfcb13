from typing import Any

import keras

from tfseqgen.errors import require_count
from tfseqgen.networks.dropout import ByteDropout


class Stack(keras.layers.Layer):
    """The base of the encoders and decoders: [batch, time, width] in, and the same shape out."""

    def __init__(self, width: int, depth: int, dropout: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width = require_count("width", width)
        self.depth = require_count("depth", depth)
        self.dropout_rate = dropout
        self.dropout = ByteDropout(dropout)
        self.supports_masking = True

    def compute_output_shape(self, inputs_shape: tuple) -> tuple:
        return inputs_shape

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "width": self.width,
            "depth": self.depth,
            "dropout": self.dropout_rate,
        }
