from typing import Any

import keras
import tensorflow as tf

from tfseqgen.networks.attention import Attention, projection
from tfseqgen.networks.decoder import Decoder, State
from tfseqgen.networks.normalization import RootMeanSquareNorm, unit_rms
from tfseqgen.networks.packing import Packing
from tfseqgen.networks.recurrence import masked_lstm


@keras.saving.register_keras_serializable(package="tfseqgen")
class RecurrentDecoder(Decoder):
    """Reads embeddings [batch, time, width] with LSTMs, whose outputs attend to the memory.

    What attention finds is not fed back into the LSTMs, so a full pass attends only once.

    >>> RecurrentDecoder(16)(tf.ones([2, 5, 16]), memory=tf.ones([2, 7, 16])).shape
    TensorShape([2, 5, 16])
    """

    def __init__(
        self,
        width: int,
        *,
        depth: int = 1,
        heads: int = 4,
        dropout: float = 0.1,
        reads_memory: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(width, depth, heads, dropout, reads_memory, **kwargs)
        self.recurrences = [masked_lstm(width, return_state=True) for _ in range(depth)]
        if reads_memory:
            self.attention = Attention(width, heads)
        self.mix = projection(width, width, "mix")
        self.norm = RootMeanSquareNorm(width)
        self.built = True

    def read_prompt(self, inputs: tf.Tensor, mask: tf.Tensor, *, training: bool = False) -> State:
        _, cells = self._recur(self.initial_state(tf.shape(inputs)[0]), inputs, mask, training)
        return {"cells": cells}

    def decode(
        self, state: State, inputs: tf.Tensor, mask: tf.Tensor | None, *, training: bool = False
    ) -> tf.Tensor:
        hidden, _ = self._recur(state, inputs, mask, training)
        packing = Packing.of(inputs, mask)
        return packing.unpack(self._attend(packing.pack(hidden), state, packing, training))

    def initial_state(
        self, rows: tf.Tensor, memory: tf.Tensor | None = None, memory_mask: tf.Tensor | None = None
    ) -> State:
        self._check_memory(memory)
        zeros = tf.zeros([rows, self.width], self.compute_dtype)
        state: State = {"cells": [[zeros, zeros] for _ in self.recurrences]}
        if memory is not None:
            packing = Packing.of(memory, memory_mask)
            state["memory"] = self.attention.keys_and_values(packing.pack(memory), packing)
            state["memory_bias"] = packing.key_bias()
        return state

    def step(self, inputs: tf.Tensor, position: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        hidden, cells = inputs, []
        for recurrence, before in zip(self.recurrences, state["cells"], strict=True):
            before = [tf.ensure_shape(part, [None, self.width]) for part in before]
            hidden, after = recurrence.cell(hidden, before)
            cells.append(list(after))
        return self._attend(hidden, state, None, False), {**state, "cells": cells}

    def _recur(
        self, state: State, hidden: tf.Tensor, mask: tf.Tensor | None, training: bool
    ) -> tuple[tf.Tensor, list[list[tf.Tensor]]]:
        """The last LSTM's outputs, and each one's cell after a row's last token."""
        cells = []
        for recurrence, before in zip(self.recurrences, state["cells"], strict=True):
            hidden = self.dropout(hidden, training=training)
            hidden, *after = recurrence(hidden, initial_state=before, mask=mask)
            cells.append(after)
        return hidden, cells

    def _attend(
        self, hidden: tf.Tensor, state: State, packing: Packing | None, training: bool
    ) -> tf.Tensor:
        hidden = unit_rms(hidden)
        if self.reads_memory:
            hidden += self.attention.attend(hidden, state["memory"], state["memory_bias"], packing)
        hidden = self.dropout(hidden, training=training)
        return self.norm(hidden + tf.nn.relu(self.mix(hidden)))
