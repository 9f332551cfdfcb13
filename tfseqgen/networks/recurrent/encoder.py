from typing import Any

import keras
import tensorflow as tf

from tfseqgen.errors import InputError, require_count
from tfseqgen.networks.dropout import ByteDropout
from tfseqgen.networks.normalization import RootMeanSquareNorm
from tfseqgen.networks.recurrence import masked_lstm


class RecurrentStack(keras.layers.Layer):
    """The base of the encoder and the decoder: [batch, time, width] in, and the same shape out."""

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
        sizes = {"width": self.width, "depth": self.depth, "dropout": self.dropout_rate}
        return {**super().get_config(), **sizes}


@keras.saving.register_keras_serializable(package="tfseqgen")
class RecurrentEncoder(RecurrentStack):
    """Reads embeddings [batch, time, width] with residual bidirectional LSTMs.

    >>> RecurrentEncoder(16)(tf.ones([2, 5, 16])).shape
    TensorShape([2, 5, 16])
    """

    def __init__(self, width: int, *, depth: int = 1, dropout: float = 0.1, **kwargs: Any) -> None:
        super().__init__(width, depth, dropout, **kwargs)
        if width % 2:
            raise InputError(f"width must be even, half for each direction, not {width}")
        self.recurrences = [masked_lstm(width, both_ways=True) for _ in range(depth)]
        self.norm = RootMeanSquareNorm(width)
        self.built = True

    def call(
        self, inputs: tf.Tensor, mask: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        hidden = inputs
        for recurrence in self.recurrences:
            hidden += recurrence(self.dropout(hidden, training=training), mask=mask)
        return self.norm(hidden)
