from typing import Any

import keras
import tensorflow as tf

from tfseqgen.networks.normalization import RootMeanSquareNorm, unit_rms
from tfseqgen.networks.packing import Packing, pack_memory
from tfseqgen.networks.projection import projection
from tfseqgen.networks.recurrence import masked_lstm
from tfseqgen.networks.recurrent.encoder import RecurrentStack
from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.networks.transformer.attention import Attention, Context
from tfseqgen.networks.transformer.modules import Mode

# Each LSTM's `cells`, and any `memory` and `memory_bias`. Every tensor's first axis is the rows.
State = dict[str, Any]


@keras.saving.register_keras_serializable(package="tfseqgen")
class RecurrentDecoder(RecurrentStack):
    """Reads embeddings [batch, time, width] with LSTMs.

    With `reads_memory` their outputs attend to a memory [batch, source, width]. What attention
    finds is not fed back into the LSTMs, so a full pass attends only once.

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
        super().__init__(width, depth, dropout, **kwargs)
        self.heads = heads
        self.reads_memory = reads_memory
        self.recurrences = [masked_lstm(width, return_state=True) for _ in range(depth)]
        if reads_memory:
            self.attention = Attention("attention", Architecture.small(width, heads, dropout))
        self.mix = projection(width, width, "mix")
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
        state = self.initial_state(tf.shape(inputs)[0], memory, memory_mask)
        return self.decode(state, inputs, inputs_mask, training)

    def initial_state(
        self, rows: tf.Tensor, memory: tf.Tensor | None = None, memory_mask: tf.Tensor | None = None
    ) -> State:
        """Return the state of `rows` sequences before their first position."""
        zeros = tf.zeros([rows, self.width], self.compute_dtype)
        state: State = {"cells": [[zeros, zeros] for _ in self.recurrences]}
        if (packed := pack_memory(memory, memory_mask, is_read=self.reads_memory)) is not None:
            states, packing = packed
            state["memory"] = self.attention.read_memory(states, Context(Mode(), packing))
            state["memory_bias"] = packing.key_bias()
        return state

    def step(self, inputs: tf.Tensor, position: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        """Return the outputs [rows, width] for one position's embeddings, and the next state."""
        hidden, cells = inputs, []
        for recurrence, before in zip(self.recurrences, state["cells"], strict=True):
            before = [tf.ensure_shape(part, [None, self.width]) for part in before]
            hidden, after = recurrence.cell(hidden, before)
            cells.append(list(after))
        return self._attend(hidden, state, None, False), {**state, "cells": cells}

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads, "reads_memory": self.reads_memory}

    def read_prompt(self, inputs: tf.Tensor, mask: tf.Tensor, training: bool) -> State:
        _, cells = self._recur(self.initial_state(tf.shape(inputs)[0]), inputs, mask, training)
        return {"cells": cells}

    def decode(
        self, state: State, inputs: tf.Tensor, mask: tf.Tensor | None, training: bool
    ) -> tf.Tensor:
        hidden, _ = self._recur(state, inputs, mask, training)
        packing = Packing.of(inputs, mask)
        return packing.unpack(self._attend(packing.pack(hidden), state, packing, training))

    def _recur(
        self, state: State, hidden: tf.Tensor, mask: tf.Tensor | None, training: bool
    ) -> tuple[tf.Tensor, list[list[tf.Tensor]]]:
        """Return the last LSTM's outputs, and each LSTM's cell after a row's last token."""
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
            context = Context(Mode(training), packing, memory_bias=state["memory_bias"])
            attended = self.attention.attend_to_memory(hidden, state["memory"], context)
            hidden += tf.cast(attended, hidden.dtype)
        hidden = self.dropout(hidden, training=training)
        return self.norm(hidden + tf.nn.relu(self.mix(hidden)))
