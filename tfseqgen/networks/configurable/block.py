"""One layer of a stack. It works on packed tokens [tokens, width], with no padding."""

from collections.abc import Callable
from typing import NamedTuple

import keras
import tensorflow as tf

from tfseqgen.networks.attention import KeysAndValues
from tfseqgen.networks.configurable.activations import ACTIVATIONS
from tfseqgen.networks.configurable.architecture import Architecture
from tfseqgen.networks.configurable.modules import Linear, Mode, Norm
from tfseqgen.networks.configurable.positions import Rotation
from tfseqgen.networks.dropout import ByteDropout
from tfseqgen.networks.packing import Packing
from tfseqgen.ops.products import product


class Context(NamedTuple):
    """What all the layers of one pass share. With no packing, each token is a row's next step."""

    mode: Mode
    packing: Packing | None
    bias: tf.Tensor | None = None  # Added to the scores [rows, heads, queries, keys].
    rotation: Rotation | None = None
    memory_bias: tf.Tensor | None = None


class Attention(keras.layers.Layer):
    def __init__(self, key: str, architecture: Architecture) -> None:
        super().__init__(name=key.replace(".", "_"))
        self.architecture = architecture
        width, has_bias = architecture.width, architecture.has_attention_bias
        queries = architecture.heads * architecture.head_width
        keys = architecture.key_value_heads * architecture.head_width
        if architecture.fuses_projections:
            self.fused = Linear(f"{key}.fused", width, queries + 2 * keys, has_bias=has_bias)
        else:
            self.query = Linear(f"{key}.query", width, queries, has_bias=has_bias)
            self.key = Linear(f"{key}.key", width, keys, has_bias=has_bias)
            self.value = Linear(f"{key}.value", width, keys, has_bias=has_bias)
        self.merge = Linear(f"{key}.merge", queries, width, has_bias=has_bias)
        self.dropout = ByteDropout(architecture.attention_dropout)
        self.built = True

    def attend_to_self(
        self, inputs: tf.Tensor, past: KeysAndValues | None, context: Context
    ) -> tuple[tf.Tensor, KeysAndValues]:
        """The outputs, and the keys and values of `past` and `inputs` together."""
        if self.architecture.fuses_projections:
            queries, keys, values = tf.split(self.fused.project(inputs, context.mode), 3, axis=1)
        else:
            layers = (self.query, self.key, self.value)
            queries, keys, values = (layer.project(inputs, context.mode) for layer in layers)
        if context.rotation is not None:
            queries, keys = context.rotation.apply(queries), context.rotation.apply(keys)
        seen = KeysAndValues(self._split(keys, context), self._split(values, context))
        if past is not None:
            seen = KeysAndValues(*(tf.concat(pair, 2) for pair in zip(past, seen, strict=True)))
        return self._attend(queries, seen, context.bias, context), seen

    def read_memory(self, memory: tf.Tensor, context: Context) -> KeysAndValues:
        keys, values = (layer.project(memory, context.mode) for layer in (self.key, self.value))
        return KeysAndValues(self._split(keys, context), self._split(values, context))

    def attend_to_memory(
        self, inputs: tf.Tensor, memory: KeysAndValues, context: Context
    ) -> tf.Tensor:
        queries = self.query.project(inputs, context.mode)
        return self._attend(queries, memory, context.memory_bias, context)

    def _attend(
        self, queries: tf.Tensor, seen: KeysAndValues, bias: tf.Tensor | None, context: Context
    ) -> tf.Tensor:
        heads, depth = self.architecture.heads, self.architecture.head_width
        if self.architecture.scales_attention:
            queries *= depth**-0.5
        scores = self._by_group(self._split(queries, context), seen.keys, transposed=True)
        weights = tf.nn.softmax(scores if bias is None else scores + bias)
        mixed = self._by_group(self.dropout.call(weights, context.mode.training), seen.values)
        if context.packing is None:
            merged = tf.reshape(mixed, [-1, heads * depth])
        else:
            merged = context.packing.merge_heads(tf.ensure_shape(mixed, [None, heads, None, depth]))
        return self.merge.project(merged, context.mode)

    def _by_group(self, each: tf.Tensor, shared: tf.Tensor, transposed: bool = False) -> tf.Tensor:
        """Each head's matrix times that of its group, which is never copied for its heads."""
        heads, groups = self.architecture.heads, self.architecture.key_value_heads
        if heads == groups:
            return product(each, shared, adj_y=transposed)
        rows, _, length, size = tf.unstack(tf.shape(each), 4)
        stacked = tf.reshape(each, [rows, groups, -1, size])
        return tf.reshape(product(stacked, shared, adj_y=transposed), [rows, heads, length, -1])

    def _split(self, packed: tf.Tensor, context: Context) -> tf.Tensor:
        depth = self.architecture.head_width
        heads = packed.shape[1] // depth
        if context.packing is None:
            return tf.reshape(packed, [-1, heads, 1, depth])
        return context.packing.split_heads(packed, heads)


class FeedForward(keras.layers.Layer):
    def __init__(self, key: str, architecture: Architecture) -> None:
        super().__init__(name=key.replace(".", "_"))
        width, inner = architecture.width, architecture.feed_forward_width
        has_bias = architecture.has_feed_forward_bias
        self.activation = ACTIVATIONS[architecture.activation]
        self.gate = None
        if architecture.is_gated:
            self.gate = Linear(f"{key}.gate", width, inner, has_bias=has_bias)
        self.expand = Linear(f"{key}.expand", width, inner, has_bias=has_bias)
        self.contract = Linear(f"{key}.contract", inner, width, has_bias=has_bias)
        self.dropout = ByteDropout(architecture.activation_dropout)
        self.built = True

    def transform(self, inputs: tf.Tensor, mode: Mode) -> tf.Tensor:
        inner = self.expand.project(inputs, mode)
        if self.gate is None:
            inner = self.activation(inner)
        else:
            inner *= self.activation(self.gate.project(inputs, mode))
        return self.contract.project(self.dropout.call(inner, mode.training), mode)


class Block(keras.layers.Layer):
    def __init__(self, key: str, architecture: Architecture, *, reads_memory: bool) -> None:
        super().__init__(name=key.replace(".", "_"))
        self.is_pre_norm = architecture.is_pre_norm
        self.attention = Attention(f"{key}.attention", architecture)
        self.attention_norm = Norm(f"{key}.attention_norm", architecture)
        if reads_memory:
            self.cross_attention = Attention(f"{key}.cross_attention", architecture)
            self.cross_attention_norm = Norm(f"{key}.cross_attention_norm", architecture)
        self.feed_forward = FeedForward(f"{key}.feed_forward", architecture)
        self.feed_forward_norm = Norm(f"{key}.feed_forward_norm", architecture)
        self.dropout = ByteDropout(architecture.dropout)
        self.built = True

    def transform(
        self,
        hidden: tf.Tensor,
        past: KeysAndValues | None,
        memory: KeysAndValues | None,
        context: Context,
    ) -> tuple[tf.Tensor, KeysAndValues]:
        mode = context.mode
        inputs, finish = self._sublayer(hidden, self.attention_norm, mode)
        update, seen = self.attention.attend_to_self(inputs, past, context)
        hidden = finish(update)
        if memory is not None:
            inputs, finish = self._sublayer(hidden, self.cross_attention_norm, mode)
            hidden = finish(self.cross_attention.attend_to_memory(inputs, memory, context))
        inputs, finish = self._sublayer(hidden, self.feed_forward_norm, mode)
        return finish(self.feed_forward.transform(inputs, mode)), seen

    def _sublayer(
        self, hidden: tf.Tensor, norm: Norm, mode: Mode
    ) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        """A sublayer's input, and the function that adds its output to the residual stream."""

        def finish(update: tf.Tensor) -> tf.Tensor:
            summed = hidden + self.dropout.call(update, mode.training)
            return summed if self.is_pre_norm else norm.normalize(summed)

        return norm.normalize(hidden) if self.is_pre_norm else hidden, finish
