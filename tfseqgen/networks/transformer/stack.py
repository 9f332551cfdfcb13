import dataclasses
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfseqgen.networks.dropout import ByteDropout
from tfseqgen.networks.packing import Packing
from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.networks.transformer.attention import Context, KeysAndValues
from tfseqgen.networks.transformer.block import Block
from tfseqgen.networks.transformer.modules import Mode, Norm, Table
from tfseqgen.networks.transformer.positions import Rotation, relative_buckets, sinusoids
from tfseqgen.networks.transformer.shared_trace import SharedTrace
from tfseqgen.ops.softmax import MASKED

_FEWEST_TO_SHARE = 6  # Blocks.

# A decoder's state. Every tensor has the rows as its first axis.
#   cache: each layer's keys and values so far, the prompt's first.
#   prompt_bias, prompt_length: what hides the prompt's padding, and its real tokens.
#   memory, memory_bias: each layer's keys and values of the encoder's states, and their mask.
DecoderState = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class StackOutput:
    """The hidden states [tokens, width] of a pass's real tokens, and its keys and values.

    Attributes:
        layers: the states after the embeddings and after each layer. A graph computes only as many
            as are used.
    """

    layers: list[tf.Tensor]
    packing: Packing
    cache: list[KeysAndValues]

    @property
    def hidden(self) -> tf.Tensor:
        return self.layers[-1]

    def padded(self, layer: int = -1) -> tf.Tensor:
        return self.packing.unpack(self.layers[layer])


class Stack(keras.layers.Layer):
    """An encoder or a decoder, from embedded tokens to hidden states. `key` says which it is."""

    def __init__(
        self, key: str, architecture: Architecture, *, reads_memory: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.architecture = architecture
        self.is_causal = key == "decoder"
        self.reads_memory = reads_memory
        if architecture.positions == "learned":
            rows = architecture.max_positions + architecture.position_offset
            self.positions = Table(f"{key}.positions", rows, architecture.width, architecture)
        elif architecture.positions == "relative":
            rows, heads = architecture.relative_buckets, architecture.num_heads
            self.positions = Table(f"{key}.positions", rows, heads, architecture)
        if architecture.has_embedding_norm:
            self.embedding_norm = Norm(f"{key}.embedding_norm", architecture)
        self.embedding_dropout = ByteDropout(architecture.embedding_dropout)
        depth = architecture.decoder_depth if self.is_causal else architecture.encoder_depth
        self.blocks = [
            Block(f"{key}.{number}", architecture, reads_memory=reads_memory)
            for number in range(depth)
        ]
        self._shared_trace = SharedTrace(self.blocks)
        if architecture.is_pre_norm:
            self.output_norm = Norm(f"{key}.output_norm", architecture)
        self.output_dropout = ByteDropout(architecture.output_dropout)
        self.built = True

    def read(
        self, inputs: tf.Tensor, mask: tf.Tensor, state: DecoderState, mode: Mode
    ) -> StackOutput:
        """Run the full pass over [rows, length, width]. Padding may also stand between tokens."""
        packing, length = Packing(mask), tf.shape(mask)[1]
        positions = tf.cumsum(tf.cast(mask, tf.int32), axis=1, exclusive=True)
        distances = tf.range(length) - tf.range(length)[:, None]
        bias = packing.key_bias()
        if self.is_causal:
            bias += tf.where(distances > 0, MASKED, 0.0)
        if self.architecture.positions == "relative":
            bias += self._relative_bias(distances)
        if "prompt_bias" in state:
            positions += state["prompt_length"][:, None]
            bias = tf.concat([tf.repeat(state["prompt_bias"], length, axis=2), bias], axis=3)
        context = Context(mode, packing, bias, memory_bias=state.get("memory_bias"))
        packed = packing.pack(positions)
        contexts = self._of_layers(context, packed, lambda: _distances(positions, positions, state))
        layers, cache = self._run(packing.pack(inputs), packed, state, contexts)
        return StackOutput(layers, packing, cache)

    def state_from_memory(self, memory: tf.Tensor, packing: Packing, mode: Mode) -> DecoderState:
        """Return a decoder's first state, from an encoder's packed states [tokens, width]."""
        context = Context(mode, packing)
        return {
            **self.empty_state(tf.shape(packing.mask)[0]),
            "memory": [block.cross_attention.read_memory(memory, context) for block in self.blocks],
            "memory_bias": packing.key_bias(),
        }

    def state_from_prompt(self, prompt: StackOutput) -> DecoderState:
        return {
            "cache": prompt.cache,
            "prompt_bias": prompt.packing.key_bias(),
            "prompt_length": tf.math.count_nonzero(prompt.packing.mask, 1, dtype=tf.int32),
        }

    def empty_state(self, rows: tf.Tensor) -> DecoderState:
        heads, head_dim = self.architecture.num_key_value_heads, self.architecture.head_dim
        empty = tf.zeros([rows, heads, 0, head_dim])
        return {"cache": [KeysAndValues(empty, empty) for _ in self.blocks]}

    def advance(
        self, inputs: tf.Tensor, position: tf.Tensor, state: DecoderState, mode: Mode
    ) -> tuple[tf.Tensor, DecoderState]:
        """Read one more token [rows, width] of each row, after `position` earlier steps."""
        positions, bias = tf.reshape(position, [1]), None
        if self.architecture.positions == "relative":
            bias = self._relative_bias(tf.range(-position, 1)[None])
        if "prompt_bias" in state:
            positions += state["prompt_length"]
            # A row that has ended steps on with the others.
            if self.architecture.positions == "learned":
                positions = tf.minimum(positions, self.architecture.max_positions - 1)
            bias = tf.pad(state["prompt_bias"], [[0, 0], [0, 0], [0, 0], [0, position + 1]])
        context = Context(mode, None, bias, memory_bias=state.get("memory_bias"))

        def distances() -> tf.Tensor:
            so_far = positions[:, None] + tf.range(-position, 1)
            return _distances(positions[:, None], so_far, state)

        contexts = self._of_layers(context, positions, distances)
        layers, cache = self._run(inputs, positions, state, contexts)
        return layers[-1], {**state, "cache": cache}

    def _of_layers(
        self, context: Context, positions: tf.Tensor, distances: Callable[[], tf.Tensor]
    ) -> list[Context]:
        """Return each layer's context: with its rotation, and with its window if it slides."""
        architecture, window = self.architecture, self.architecture.sliding_window
        if architecture.positions == "rotary":
            rotation = Rotation.at(positions, architecture.rotary, architecture.head_dim)
            context = context._replace(rotation=rotation)
        if window is None:
            return [context] * len(self.blocks)
        too_far = tf.where(distances() >= window.size, MASKED, 0.0)
        sliding = context._replace(
            bias=too_far if context.bias is None else context.bias + too_far,
            rotation=Rotation.at(positions, window.rotary, architecture.head_dim),
        )
        return [sliding if n in window.layers else context for n in range(len(self.blocks))]

    def _run(
        self, inputs: tf.Tensor, positions: tf.Tensor, state: DecoderState, contexts: list[Context]
    ) -> tuple[list[tf.Tensor], list[KeysAndValues]]:
        context = contexts[0]
        architecture, training = self.architecture, context.mode.training
        hidden = tf.ensure_shape(tf.cast(inputs, tf.float32), [None, architecture.width])
        if architecture.positions == "learned":
            hidden += self.positions.rows(positions + architecture.position_offset)
        elif architecture.positions == "sinusoidal":
            hidden += self._sinusoids(positions, context)
        if architecture.has_embedding_norm:
            hidden = self.embedding_norm.normalize(hidden)
        hidden = self.embedding_dropout.call(hidden, training)

        absent = [None] * len(self.blocks)
        # A full pass with no prompt has no past, and joining an empty one would cost a copy.
        has_past = context.packing is None or "prompt_bias" in state
        pasts = state["cache"] if has_past else absent
        transform = (
            self._shared_trace.transform if self._shares_trace(context.mode) else Block.transform
        )
        layers, cache = [], []
        for block, past, memory, context in zip(
            self.blocks, pasts, state.get("memory", absent), contexts, strict=True
        ):
            layers.append(hidden)
            hidden, keys_and_values = transform(block, hidden, past, memory, context)
            cache.append(keys_and_values)
        if architecture.is_pre_norm:
            hidden = self.output_norm.normalize(hidden)
        return [*layers, self.output_dropout.call(hidden, training)], cache

    def _shares_trace(self, mode: Mode) -> bool:
        """Whether a pass goes through `SharedTrace`."""
        architecture = self.architecture
        rates = (
            architecture.dropout,
            architecture.attention_dropout,
            architecture.activation_dropout,
        )
        has_own_parts = mode.observes or mode.kernels
        has_dropout = mode.training and any(rates)
        return len(self.blocks) >= _FEWEST_TO_SHARE and not has_dropout and not has_own_parts

    def _sinusoids(self, positions: tf.Tensor, context: Context) -> tf.Tensor:
        if context.packing is None:
            return sinusoids(positions, self.architecture)
        # A batch has far fewer positions than tokens, and sines are slow.
        distinct, places = tf.unique(positions)
        return tf.gather(sinusoids(distinct, self.architecture), places)

    def _relative_bias(self, distances: tf.Tensor) -> tf.Tensor:
        buckets = relative_buckets(distances, self.architecture, is_causal=self.is_causal)
        return tf.transpose(self.positions.rows(buckets), [2, 0, 1])[None]


def _distances(queries: tf.Tensor, keys: tf.Tensor, state: DecoderState) -> tf.Tensor:
    """Return how far each key lies before each query, [rows, 1, queries, keys], from positions.

    The keys of any prompt in the state come first. Padding takes up no position.
    """
    if "prompt_bias" in state:
        is_real = tf.cast(tf.equal(state["prompt_bias"][:, 0, 0], 0), tf.int32)
        keys = tf.concat([tf.cumsum(is_real, axis=1, exclusive=True), keys], axis=1)
    return (queries[:, :, None] - keys[:, None])[:, None]
