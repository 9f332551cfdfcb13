"""Multi-head attention on packed tokens [tokens, width], with a cache for decoding."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfseqgen.migrations.weight_files import MigratingLayer
from tfseqgen.networks.dropout import ByteDropout
from tfseqgen.networks.packing import Packing
from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.networks.transformer.modules import Linear, Mode, Norm
from tfseqgen.networks.transformer.positions import Rotation
from tfseqgen.ops.products import product


class KeysAndValues(NamedTuple):
    keys: tf.Tensor  # [rows, heads, time, head_dim]
    values: tf.Tensor


class Context(NamedTuple):
    """What all the layers of one pass share. With no packing, each token is a row's next step."""

    mode: Mode
    packing: Packing | None
    bias: tf.Tensor | None = None  # Added to the scores [rows, heads, queries, keys].
    rotation: Rotation | None = None
    memory_bias: tf.Tensor | None = None


class Attention(MigratingLayer):
    """Attends to its own inputs, or to a memory such as an encoder's states."""

    def __init__(self, key: str, architecture: Architecture) -> None:
        super().__init__(name=key.replace(".", "_"))
        self.architecture = architecture
        width = architecture.width
        queries = architecture.num_heads * architecture.head_dim
        keys = architecture.num_key_value_heads * architecture.head_dim

        has_bias = architecture.has_attention_bias

        def linear(name: str, shape: tuple[int, int]) -> Linear:
            return Linear(f"{key}.{name}", shape, architecture, has_bias=has_bias, gain=0.7)

        if architecture.fuses_projections:
            self.fused = linear("fused", (width, queries + 2 * keys))
        else:
            self.query = linear("query", (width, queries))
            self.key = linear("key", (width, keys))
            self.value = linear("value", (width, keys))
        self.output_projection = Linear(
            f"{key}.output_projection",
            (queries, width),
            architecture,
            has_bias=has_bias and architecture.has_attention_output_bias,
            gain=0.5,
        )
        if architecture.has_query_key_norm:
            self.query_norm = Norm(f"{key}.query_norm", architecture, architecture.head_dim)
            self.key_norm = Norm(f"{key}.key_norm", architecture, architecture.head_dim)
        self.dropout = ByteDropout(architecture.attention_dropout)
        self.built = True

    def attend_to_self(
        self, inputs: tf.Tensor, past: KeysAndValues | None, context: Context
    ) -> tuple[tf.Tensor, KeysAndValues]:
        """Return the outputs, and the keys and values of `past` and `inputs` together."""
        if self.architecture.fuses_projections:
            queries, keys, values = tf.split(self.fused.project(inputs, context.mode), 3, axis=1)
        else:
            layers = (self.query, self.key, self.value)
            queries, keys, values = (layer.project(inputs, context.mode) for layer in layers)
        if self.architecture.has_query_key_norm:
            queries = self.query_norm.normalize_heads(queries)
            keys = self.key_norm.normalize_heads(keys)
        if context.rotation is not None:
            queries, keys = context.rotation.apply(queries), context.rotation.apply(keys)
        cache = KeysAndValues(self._split(keys, context), self._split(values, context))
        if past is not None:
            cache = KeysAndValues(*(tf.concat(pair, 2) for pair in zip(past, cache, strict=True)))
        return self._attend(queries, cache, context.bias, context), cache

    def read_memory(self, memory: tf.Tensor, context: Context) -> KeysAndValues:
        keys, values = (layer.project(memory, context.mode) for layer in (self.key, self.value))
        return KeysAndValues(self._split(keys, context), self._split(values, context))

    def attend_to_memory(
        self, inputs: tf.Tensor, memory: KeysAndValues, context: Context
    ) -> tf.Tensor:
        queries = self.query.project(inputs, context.mode)
        return self._attend(queries, memory, context.memory_bias, context)

    def _attend(
        self, queries: tf.Tensor, cache: KeysAndValues, bias: tf.Tensor | None, context: Context
    ) -> tf.Tensor:
        heads, head_dim = self.architecture.num_heads, self.architecture.head_dim
        # oneDNN is the quicker over a whole sequence, and the slower over one step.
        is_step = context.packing is None
        multiply = product if is_step else tf.raw_ops.BatchMatMulV2
        softmax = _softmax_without_onednn if is_step else tf.nn.softmax
        scores = self._by_group(multiply, self._split(queries, context), cache.keys, adj_y=True)
        if (scale := self.architecture.attention_scale or head_dim**-0.5) != 1:
            scores *= scale
        weights = softmax(scores if bias is None else scores + bias)
        weights = self.dropout.call(weights, context.mode.training)
        mixed = self._by_group(multiply, weights, cache.values)
        if context.packing is None:
            merged = tf.reshape(mixed, [-1, heads * head_dim])
        else:
            mixed = tf.ensure_shape(mixed, [None, heads, None, head_dim])
            merged = context.packing.merge_heads(mixed)
        return self.output_projection.project(merged, context.mode)

    def _by_group(
        self, multiply: Callable, of_heads: tf.Tensor, of_groups: tf.Tensor, adj_y: bool = False
    ) -> tf.Tensor:
        """Multiply each head's matrix by that of its group, which is never copied for its heads."""
        heads, groups = self.architecture.num_heads, self.architecture.num_key_value_heads
        if heads == groups:
            return multiply(x=of_heads, y=of_groups, adj_y=adj_y)
        rows, _, length, size = tf.unstack(tf.shape(of_heads), 4)
        stacked = tf.reshape(of_heads, [rows, groups, -1, size])
        return tf.reshape(multiply(x=stacked, y=of_groups, adj_y=adj_y), [rows, heads, length, -1])

    def _split(self, packed: tf.Tensor, context: Context) -> tf.Tensor:
        head_dim = self.architecture.head_dim
        heads = packed.shape[1] // head_dim
        if context.packing is None:
            return tf.reshape(packed, [-1, heads, 1, head_dim])
        return context.packing.split_heads(packed, heads)


def _softmax_without_onednn(scores: tf.Tensor) -> tf.Tensor:
    return tf.exp(tf.nn.log_softmax(scores))
