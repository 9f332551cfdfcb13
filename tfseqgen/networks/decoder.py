from typing import Any

import tensorflow as tf

from tfseqgen.errors import InputError
from tfseqgen.networks.stack import Stack

# Nested tensors, each with one row for each sequence, so that a sampler can reorder them.
State = dict[str, Any]


class Decoder(Stack):
    """A decoder offers a full pass (`call`), and the same one position at a time (`step`).

    With `reads_memory` it attends to a memory [batch, source, width], such as an encoder's output.
    """

    def __init__(
        self, width: int, depth: int, heads: int, dropout: float, reads_memory: bool, **kwargs: Any
    ) -> None:
        super().__init__(width, depth, dropout, **kwargs)
        self.heads = heads
        self.reads_memory = reads_memory

    def initial_state(
        self, rows: tf.Tensor, memory: tf.Tensor | None = None, memory_mask: tf.Tensor | None = None
    ) -> State:
        """The state of `rows` sequences before their first position."""
        raise NotImplementedError

    def read_prompt(self, inputs: tf.Tensor, mask: tf.Tensor, *, training: bool = False) -> State:
        """The state of a decoder with no memory, after the padded embeddings of prompts."""
        raise NotImplementedError

    def decode(
        self, state: State, inputs: tf.Tensor, mask: tf.Tensor | None, *, training: bool = False
    ) -> tf.Tensor:
        """The full pass, on from a state that `initial_state` or `read_prompt` gave."""
        raise NotImplementedError

    def call(
        self,
        inputs: tf.Tensor,
        memory: tf.Tensor | None = None,
        inputs_mask: tf.Tensor | None = None,
        memory_mask: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        state = self.initial_state(tf.shape(inputs)[0], memory, memory_mask)
        return self.decode(state, inputs, inputs_mask, training=training)

    def step(self, inputs: tf.Tensor, position: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        """The outputs [rows, width] for one position's embeddings, and the next state."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "heads": self.heads, "reads_memory": self.reads_memory}

    def _check_memory(self, memory: tf.Tensor | None) -> None:
        if self.reads_memory != (memory is not None):
            need = "needs a" if self.reads_memory else "takes no"
            raise InputError(f"a decoder with reads_memory={self.reads_memory} {need} memory")
