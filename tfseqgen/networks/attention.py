from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tfseqgen.errors import InputError, require_count
from tfseqgen.networks.packing import Packing
from tfseqgen.ops.products import product


class KeysAndValues(NamedTuple):
    keys: tf.Tensor  # [batch, heads, time, depth]
    values: tf.Tensor


def projection(inputs: int, outputs: int, name: str, *, gain: float = 1.0) -> keras.layers.Dense:
    initializer = keras.initializers.VarianceScaling(gain**2, "fan_in", "uniform")
    layer = keras.layers.Dense(outputs, use_bias=False, kernel_initializer=initializer, name=name)
    layer.build((None, inputs))
    return layer


class Attention(keras.layers.Layer):
    """Multi-head attention on packed tokens, with keys and values that can be kept between steps.

    Without a `Packing`, each row is one position of its own sequence, as in a decoding step.
    """

    def __init__(self, width: int, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if width % require_count("heads", heads):
            raise InputError(f"width ({width}) must be a multiple of heads ({heads})")
        self.heads = heads
        self.depth = width // heads
        self.query = projection(width, width, "query", gain=0.7)
        self.key = projection(width, width, "key", gain=0.7)
        self.value = projection(width, width, "value", gain=0.7)
        self.merge = projection(width, width, "merge", gain=0.5)
        self.built = True

    def keys_and_values(self, inputs: tf.Tensor, packing: Packing | None = None) -> KeysAndValues:
        return KeysAndValues(
            self._split(self.key(inputs), packing), self._split(self.value(inputs), packing)
        )

    def empty_cache(self, rows: tf.Tensor) -> KeysAndValues:
        empty = tf.zeros([rows, self.heads, 0, self.depth], self.compute_dtype)
        return KeysAndValues(empty, empty)

    def attend(
        self,
        inputs: tf.Tensor,
        memory: KeysAndValues,
        bias: tf.Tensor | None,
        packing: Packing | None = None,
    ) -> tf.Tensor:
        queries = self._split(self.query(inputs), packing)
        multiply = product if packing is None else tf.raw_ops.BatchMatMulV2
        scores = tf.cast(multiply(x=queries, y=memory.keys, adj_y=True), tf.float32)
        scores *= self.depth**-0.5
        weights = tf.nn.softmax(scores if bias is None else scores + bias)
        mixed = multiply(x=tf.cast(weights, queries.dtype), y=memory.values)
        if packing is None:
            return self.merge(tf.reshape(mixed, [-1, self.heads * self.depth]))
        mixed = tf.ensure_shape(mixed, [None, self.heads, None, self.depth])
        return self.merge(packing.merge_heads(mixed))

    def _split(self, inputs: tf.Tensor, packing: Packing | None) -> tf.Tensor:
        if packing is None:
            return tf.reshape(inputs, [-1, self.heads, 1, self.depth])
        return packing.split_heads(inputs, self.heads)
