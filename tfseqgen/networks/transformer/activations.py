"""Activations, under the names that checkpoints give them."""

import math
from collections.abc import Callable

import tensorflow as tf

from tfseqgen.ops.gradients import custom_gradient


def _tanh_gelu(x: tf.Tensor) -> tf.Tensor:
    # x (1 + tanh u) / 2 is x sigmoid(2u), in fewer passes and with no slow power.
    slope = 2 * math.sqrt(2 / math.pi)
    return x * tf.sigmoid(x * (slope + slope * 0.044715 * tf.square(x)))


@custom_gradient
def _silu(x: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        with tf.control_dependencies([upstream]):  # Made again, so that it need not be kept.
            gate = tf.sigmoid(x)
        return upstream * gate * (1 + x * (1 - gate))

    return x * tf.sigmoid(x), gradient


ACTIVATIONS: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "gelu": tf.nn.gelu,
    "gelu_new": _tanh_gelu,
    "gelu_pytorch_tanh": _tanh_gelu,
    "relu": tf.nn.relu,
    "silu": _silu,
    "swish": _silu,
    "tanh": tf.tanh,
}
