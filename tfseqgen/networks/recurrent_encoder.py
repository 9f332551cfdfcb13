from typing import Any

import keras
import tensorflow as tf

from tfseqgen.errors import InputError
from tfseqgen.networks.normalization import RootMeanSquareNorm
from tfseqgen.networks.recurrence import masked_lstm
from tfseqgen.networks.stack import Stack


@keras.saving.register_keras_serializable(package="tfseqgen")
class RecurrentEncoder(Stack):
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
