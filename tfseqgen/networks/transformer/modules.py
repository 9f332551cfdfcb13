"""The layers that hold weights. Each is one module of a checkpoint, with a weight and a bias.

They are run by their methods and not by Keras's `__call__`, which would double the time that a
deep network takes to trace. Activations are float32, and a mixed policy applies to the products.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.networks.projection import kernel_initializer
from tfseqgen.networks.token_embedding import table_initializer
from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.ops.gradients import add_alike
from tfseqgen.ops.rows import take_rows


@dataclasses.dataclass(frozen=True)
class Mode:
    """How one pass runs: with dropout or not, and with which adapters, by their module's key.

    Attributes:
        observes: its adapters look at their inputs in Python, so no block may run as a graph.
        kernels: weights that have been cast for their products already, by their module's key.
    """

    training: bool = False
    adapters: Mapping[str, "Adapter | TokenAdapter"] = dataclasses.field(default_factory=dict)
    observes: bool = False
    kernels: Mapping[str, tf.Tensor] = dataclasses.field(default_factory=dict)


class Module(keras.layers.Layer):
    """A weight and perhaps a bias, under a key such as `decoder.3.attention.query`."""

    def __init__(
        self,
        key: str,
        name: str,
        shape: tuple[int, ...],
        initializer: Any,
        *,
        biases: int = 0,
        dtype: str | None = None,
    ) -> None:
        super().__init__(name=key.replace(".", "_"))
        self.key = key
        self.weight = self._add(name, shape, initializer, dtype)
        self.bias = self._add("bias", (biases,), "zeros") if biases else None
        self.built = True

    def _add(
        self, name: str, shape: tuple[int, ...], initializer: Any, dtype: str | None = None
    ) -> keras.Variable:
        settings = {"initializer": initializer, "dtype": dtype, "autocast": False}
        return self.add_weight(name=name, shape=shape, **settings)

    def _plus_bias(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs if self.bias is None else tf.nn.bias_add(outputs, self.bias)


class Table(Module):
    """A vector for each token or position."""

    def __init__(self, key: str, rows: int, width: int, architecture: Architecture) -> None:
        initializer = table_initializer(width) if architecture.starts_random else "zeros"
        super().__init__(key, "table", (rows, width), initializer)

    def rows(self, indices: tf.Tensor) -> tf.Tensor:
        return take_rows(tf.convert_to_tensor(self.weight), indices)


class Linear(Module):
    """A dense layer, whose weight is [inputs, outputs]. A random one scales its input by `gain`."""

    def __init__(
        self,
        key: str,
        shape: tuple[int, int],
        architecture: Architecture,
        *,
        has_bias: bool,
        gain: float = 1.0,
    ) -> None:
        initializer = kernel_initializer(gain) if architecture.starts_random else "zeros"
        dtype = None if architecture.kernel_dtype == "float32" else architecture.kernel_dtype
        biases = shape[1] if has_bias else 0
        super().__init__(key, "kernel", shape, initializer, biases=biases, dtype=dtype)
        self._product_dtype = dtype or self.compute_dtype

    @property
    def is_mixed(self) -> bool:
        """Whether its products have another type than its weight."""
        return self._product_dtype != self.weight.dtype

    def kernel(self) -> tf.Tensor:
        """Return the weight, in the type of its products."""
        return tf.cast(tf.convert_to_tensor(self.weight), self._product_dtype)

    def project(self, inputs: tf.Tensor, mode: Mode) -> tf.Tensor:
        weight = mode.kernels[self.key] if self.key in mode.kernels else self.kernel()
        outputs = tf.cast(tf.cast(inputs, self._product_dtype) @ weight, tf.float32)
        if self.key in mode.adapters:
            outputs = add_alike(outputs, mode.adapters[self.key].update(inputs))
        return self._plus_bias(outputs)


class Norm(Module):
    """Layer or root-mean-square normalisation, with a learned scale."""

    def __init__(self, key: str, architecture: Architecture, width: int | None = None) -> None:
        width = width or architecture.width
        biases = width if architecture.norm == "layer" else 0
        super().__init__(key, "scale", (width,), "ones", biases=biases)
        self.architecture = architecture

    def normalize(self, inputs: tf.Tensor) -> tf.Tensor:
        scale, offset = tf.convert_to_tensor(self.weight), self.architecture.norm_offset
        normed = standardize(inputs, self.architecture)
        return self._plus_bias(normed * (scale + offset if offset else scale))

    def normalize_heads(self, packed: tf.Tensor) -> tf.Tensor:
        """Normalise each head of [tokens, heads x head_dim] by itself."""
        by_head = tf.reshape(packed, [-1, self.weight.shape[0]])
        return tf.reshape(self.normalize(by_head), [-1, packed.shape[1]])


def standardize(inputs: tf.Tensor, architecture: Architecture) -> tf.Tensor:
    """Normalise activations [tokens, width], with no learned scale."""
    share = 1 / inputs.shape[1]  # The gradient of a sum is quicker than that of a mean.
    if architecture.norm == "layer":
        inputs -= tf.reduce_sum(inputs, axis=1, keepdims=True) * share
    variance = tf.reduce_sum(tf.square(inputs), axis=1, keepdims=True) * share
    return inputs * tf.math.rsqrt(variance + architecture.norm_epsilon)


class Adapter(keras.layers.Layer):
    """LoRA (Hu et al., 2021): a frozen weight gains (alpha / rank) A B, with B = 0 at first."""

    def __init__(self, linear: Linear, rank: int, alpha: float, **kwargs: Any) -> None:
        super().__init__(name=f"{linear.name}_adapter", **kwargs)
        inputs, outputs = linear.weight.shape
        self.key = linear.key
        self.scale = alpha / rank
        bound = inputs**-0.5
        self.down = self.add_weight(
            name="down",
            shape=(inputs, rank),
            initializer=keras.initializers.RandomUniform(-bound, bound),
            autocast=False,
        )
        self.up = self.add_weight(
            name="up", shape=(rank, outputs), initializer="zeros", autocast=False
        )
        self.built = True

    def update(self, inputs: tf.Tensor) -> tf.Tensor:
        narrow = inputs @ tf.convert_to_tensor(self.down)
        return (narrow * self.scale) @ tf.convert_to_tensor(self.up)

    def weight_update(self) -> tf.Tensor:
        """Return what merging the adapter adds to the frozen weight."""
        return self.scale * tf.matmul(self.down, self.up)


class TokenAdapter(keras.layers.Layer):
    """Trains some rows of a table, even a frozen one: each gains `gain` times a learned vector."""

    def __init__(self, table: Table, rows: Sequence[int], gain: float) -> None:
        super().__init__(name=f"{table.name}_adapter")
        self.key = table.key
        self.rows = np.array(rows, np.int32)
        self.gain = gain
        self.table_shape = tuple(table.weight.shape)
        self.change = self.add_weight(
            name="change",
            shape=(len(rows), self.table_shape[1]),
            initializer="zeros",
            autocast=False,
        )
        self.built = True

    def update(self, tokens: tf.Tensor) -> tf.Tensor:
        """Return what it adds to the vectors of ids [...], or of probabilities [..., rows]."""
        change = self.gain * tf.convert_to_tensor(self.change)
        if tokens.dtype.is_floating:
            return tf.tensordot(tf.gather(tokens, self.rows, axis=-1), change, axes=1)
        places = np.zeros(self.table_shape[0], np.int32)  # 0 for the rows that it leaves alone.
        places[self.rows] = np.arange(1, len(self.rows) + 1)
        return take_rows(tf.pad(change, [[1, 0], [0, 0]]), tf.gather(places, tokens))

    def added_to(self, table: tf.Tensor) -> tf.Tensor:
        change = self.gain * tf.convert_to_tensor(self.change)
        return tf.tensor_scatter_nd_add(table, self.rows[:, None], change)

    def weight_update(self) -> tf.Tensor:
        """Return what merging the adapter adds to the table."""
        return self.added_to(tf.zeros(self.table_shape))
