"""A generator's weights, in the form that CTranslate2's specifications are filled from."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID, START_ID, UNKNOWN_ID
from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.networks.transformer.positions import sinusoids

_NEVER = -1e4  # As a logit.


class Network(NamedTuple):
    """Weights and biases by their module's key. A matrix is [inputs, outputs]."""

    architecture: Architecture
    weights: dict[str, np.ndarray]
    biases: dict[str, np.ndarray]


def network_of(model: Any, domain: int) -> Network:
    """Return the model's weights, with its adapters and its head merged into them."""
    backbone = model.backbone
    architecture, modules = backbone.architecture, backbone.transformer.modules()
    weights = {
        module.key: module.weight.numpy().astype(np.float32, copy=False) for module in modules
    }
    biases = {module.key: module.bias.numpy() for module in modules if module.bias is not None}
    for adapter in backbone.mode().adapters.values():
        weights[adapter.key] = weights[adapter.key] + adapter.weight_update().numpy()
    weights.setdefault("source_embedding", weights["embedding"])
    weights.setdefault("head", weights["embedding"])
    for key in ("encoder.positions", "decoder.positions"):
        if architecture.positions == "sinusoidal":
            length = model.max_source_length + model.max_length + 2  # A prompt and its completion.
            weights[key] = sinusoids(tf.range(length), architecture).numpy()
        elif architecture.positions == "learned" and key in weights:
            weights[key] = weights[key][architecture.position_offset :]
    if architecture.has_output_bias:
        biases["head"] = weights["output_bias"][0]
    elif model.head.weights:
        biases["head"] = model.head.output_bias.numpy().copy()
        biases["head"][[PADDING_ID, START_ID, UNKNOWN_ID]] = _NEVER
    if model.domains:  # Its vector is added to every input of the decoder, as a position's is.
        vector = model.head.domain_embedding.table.numpy()[domain]
        weights["decoder.positions"] += vector * architecture.width**0.5
    return Network(architecture, weights, biases)
