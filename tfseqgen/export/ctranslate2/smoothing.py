"""SmoothQuant (Xiao et al., 2023): the same network, with inputs that round better to int8.

CTranslate2 rounds each token's inputs to a matrix on one scale, and in a pretrained network a few
units are so large that the rest round to nothing. Dividing those units by a factor, and multiplying
the matrix's rows by it, changes no output.
"""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.export.ctranslate2.network import Network
from tfseqgen.networks.transformer.modules import Mode

# The large units are much the same for any text.
_TEXTS = (
    "Where is the nearest station? I have to be in Lyon by 6:45.",
    "The committee, which met on Tuesday, rejected both proposals and asked for a new report.",
    "Je ne sais pas pourquoi elle est partie si tôt.",
    '{"name": "Ada", "items": [3, 14]}',
)
_STRENGTH = 0.6  # How much of the units' spread moves into the weights.
_FLOOR = 0.1  # As a share of the mean size: a unit that these texts leave quiet may not stay so.


@dataclasses.dataclass
class _Observer:
    """Stands where an adapter would, and notes the size of each of a matrix's inputs."""

    adapter: Any
    outputs: int
    sizes: Any = None

    def update(self, inputs: tf.Tensor) -> Any:
        sizes = np.abs(inputs)  # Each token has its own scale, so each counts alike.
        self.sizes = (sizes / np.maximum(sizes.max(axis=1, keepdims=True), 1e-12)).max(axis=0)
        if self.adapter is None:
            return tf.zeros([len(sizes), self.outputs])
        return self.adapter.update(inputs)


def smooth(network: Network, model: Any) -> None:
    """Rescale a decoder-only checkpoint's weights, in place. T5 would round worse for it."""
    sizes = _input_sizes(model)
    weights, biases, architecture = network.weights, network.biases, network.architecture
    weights["head"] = weights["head"].T  # As any other matrix is: [inputs, outputs].
    for source, readers in _feeds(network):
        rows = np.abs(np.concatenate([weights[key] for key in readers], axis=1)).max(axis=1)
        factors = _floored(sizes[readers[0]]) ** _STRENGTH / _floored(rows) ** (1 - _STRENGTH)
        factors = of_source = factors / np.exp(np.log(factors).mean())
        if source.endswith("value"):  # The heads of a group read the same values.
            shape = architecture.num_key_value_heads, -1, architecture.head_dim
            grouped = np.exp(np.log(factors).reshape(shape).mean(axis=1, keepdims=True))
            of_source = grouped.ravel()
            factors = np.broadcast_to(grouped, factors.reshape(shape).shape).ravel()
        offset = architecture.norm_offset if source.endswith("norm") else 0.0
        weights[source] = (weights[source] + offset) / of_source - offset
        if source in biases:
            biases[source] = biases[source] / of_source
        for key in readers:
            weights[key] = weights[key] * factors[:, None]
    weights["head"] = np.ascontiguousarray(weights["head"].T)


def _feeds(network: Network) -> Iterator[tuple[str, list[str]]]:
    """Yield each module whose outputs can be scaled, with all the matrices that read them."""
    architecture = network.architecture
    yield "decoder.output_norm", ["head"]
    feeds = {
        "attention.value": ["attention.output_projection"],
        "attention_norm": [f"attention.{name}" for name in ("fused", "query", "key", "value")],
        "feed_forward_norm": ["feed_forward.gate", "feed_forward.up_projection"],
    }
    if architecture.is_gated:
        feeds["feed_forward.up_projection"] = ["feed_forward.down_projection"]
    for block in (f"decoder.{number}" for number in range(architecture.decoder_depth)):
        for source, readers in feeds.items():
            if f"{block}.{source}" in network.weights:
                keys = (f"{block}.{name}" for name in readers)
                yield f"{block}.{source}", [key for key in keys if key in network.weights]


def _input_sizes(model: Any) -> dict[str, np.ndarray]:
    backbone, adapters = model.backbone, model.backbone.mode().adapters
    observers: dict[str, Any] = {
        linear.key: _Observer(adapters.get(linear.key), linear.weight.shape[1])
        for linear in backbone.transformer.linears_of_blocks()
    }
    rows, _ = model.preprocessor.source_rows(_TEXTS)
    sources = tf.ragged.constant(rows, tf.int32).to_tensor()
    mode = Mode(adapters=observers, observes=True)
    output = backbone.transformer.decoder.read(
        backbone.embed(sources), sources != PADDING_ID, {}, mode
    )
    observers["head"] = _Observer(None, 0)
    observers["head"].update(output.hidden)
    return {key: observer.sizes for key, observer in observers.items()}


def _floored(sizes: np.ndarray) -> np.ndarray:
    return np.maximum(sizes, max(_FLOOR * sizes.mean(), 1e-12))
