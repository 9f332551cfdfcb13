"""The layers that hold weights. Each is one module of a checkpoint, with a weight and a bias.

They are run by their methods and not by Keras's `__call__`, which would double the time that a
deep network takes to trace. Activations are float32, and a mixed policy applies to the products.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfseqgen.networks.configurable.architecture import Architecture
from tfseqgen.ops.rows import take_rows


@dataclasses.dataclass(frozen=True)
class Mode:
    """How one pass runs: with dropout or not, and with which adapters, by their module's key."""

    training: bool = False
    adapters: Mapping[str, "Adapter"] = dataclasses.field(default_factory=dict)


class Module(keras.layers.Layer):
    """Its weights are zeros until a checkpoint or a saved model fills them."""

    def __init__(self, key: str, shape: tuple[int, ...], *, biases: int = 0) -> None:
        super().__init__(name=key.replace(".", "_"))
        self.key = key
        self.weight = self._add("weight", shape)
        self.bias = self._add("bias", (biases,)) if biases else None
        self.built = True

    def _add(self, name: str, shape: tuple[int, ...]) -> keras.Variable:
        return self.add_weight(name=name, shape=shape, initializer="zeros", autocast=False)

    def _plus_bias(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs if self.bias is None else tf.nn.bias_add(outputs, self.bias)


class Table(Module):
    def rows(self, indices: tf.Tensor) -> tf.Tensor:
        return take_rows(tf.convert_to_tensor(self.weight), indices)


class Linear(Module):
    """Its weight is [inputs, outputs]."""

    def __init__(self, key: str, inputs: int, outputs: int, *, has_bias: bool) -> None:
        super().__init__(key, (inputs, outputs), biases=outputs if has_bias else 0)

    def project(self, inputs: tf.Tensor, mode: Mode) -> tf.Tensor:
        weight = tf.cast(tf.convert_to_tensor(self.weight), self.compute_dtype)
        outputs = tf.cast(tf.cast(inputs, self.compute_dtype) @ weight, tf.float32)
        if self.key in mode.adapters:
            outputs += mode.adapters[self.key].update(inputs)
        return self._plus_bias(outputs)


class Norm(Module):
    def __init__(self, key: str, architecture: Architecture) -> None:
        self.is_centred = architecture.norm == "layer"
        width = architecture.width
        super().__init__(key, (width,), biases=width if self.is_centred else 0)
        self.epsilon = architecture.norm_epsilon

    def normalize(self, inputs: tf.Tensor) -> tf.Tensor:
        share = 1 / self.weight.shape[0]  # The gradient of a sum is quicker than that of a mean.
        if self.is_centred:
            inputs -= tf.reduce_sum(inputs, axis=1, keepdims=True) * share
        variance = tf.reduce_sum(tf.square(inputs), axis=1, keepdims=True) * share
        normed = inputs * tf.math.rsqrt(variance + self.epsilon)
        return self._plus_bias(normed * tf.convert_to_tensor(self.weight))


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
        """What merging adds to the frozen weight."""
        return self.scale * tf.matmul(self.down, self.up)
