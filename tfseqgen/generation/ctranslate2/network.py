"""Our own Transformers and the pretrained families, described in one way."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID, START_ID, UNKNOWN_ID
from tfseqgen.networks.configurable.architecture import Architecture
from tfseqgen.networks.transformer_block import sinusoids

_NEVER = -1e4  # As a logit.


class Network(NamedTuple):
    """Weights are by a module's key, and a matrix is [inputs, outputs]."""

    architecture: Architecture
    weights: dict[str, np.ndarray]
    biases: dict[str, np.ndarray]


def pretrained_network(model: Any) -> Network:
    """With its adapters merged."""
    backbone = model.backbone
    architecture, modules = backbone.architecture, backbone.transformer.modules()
    weights = {module.key: module.weight.numpy() for module in modules}
    biases = {module.key: module.bias.numpy() for module in modules if module.bias is not None}
    for adapter in backbone.adapters:
        weights[adapter.key] = weights[adapter.key] + adapter.weight_update().numpy()
    weights["source_embedding"] = weights["embedding"]
    weights.setdefault("head", weights["embedding"])
    if architecture.has_output_bias:
        biases["head"] = weights["output_bias"][0]
    for key in ("encoder.positions", "decoder.positions"):
        if architecture.positions == "sinusoidal":
            weights[key] = _sinusoids(architecture)
        elif architecture.positions == "learned" and key in weights:
            weights[key] = weights[key][architecture.position_offset :]
    return Network(architecture, weights, biases)


def own_network(model: Any, domain: int) -> Network:
    backbone, width = model.backbone, model.backbone.width
    architecture = Architecture(
        vocabulary_size=backbone.vocabulary_size,
        width=width,
        encoder_depth=backbone.encoder_depth,
        decoder_depth=backbone.decoder.depth,
        heads=backbone.heads,
        key_value_heads=backbone.heads,
        head_width=width // backbone.heads,
        feed_forward_width=2 * width,
        activation="relu",
        norm="rms",
        norm_epsilon=1e-6,
        is_pre_norm=True,
        positions="sinusoidal",
        max_positions=2 * model.max_length + 2,  # A prompt and its completion.
        embedding_scale=width**0.5,
    )
    table = backbone.embedding.table.numpy()
    weights = {"embedding": table, "source_embedding": table, "head": table}
    if backbone.source_embedding is not None:
        weights["source_embedding"] = backbone.source_embedding.table.numpy()
    for key, stack in (("encoder", backbone.encoder), ("decoder", backbone.decoder)):
        if stack is not None:
            weights[f"{key}.positions"] = _sinusoids(architecture)
            weights |= {f"{key}.{name}": value for name, value in _stack_weights(stack)}
    if model.domains:  # Its vector is added to every input of the decoder, as a position's is.
        weights["decoder.positions"] += model.domain_embedding.table.numpy()[domain] * width**0.5
    bias = model.output_bias.numpy().copy()
    bias[[PADDING_ID, START_ID, UNKNOWN_ID]] = _NEVER
    return Network(architecture, weights, {"head": bias})


def _stack_weights(stack: Any) -> Iterator[tuple[str, np.ndarray]]:
    yield "output_norm", stack.norm.scale.numpy()
    for number, block in enumerate(stack.blocks):
        attentions = {"attention": block.self_attention}
        if hasattr(block, "memory_attention"):
            attentions["cross_attention"] = block.memory_attention
        for name, attention in attentions.items():
            for part in ("query", "key", "value", "merge"):
                yield f"{number}.{name}.{part}", getattr(attention, part).kernel.numpy()
        for part in ("expand", "contract"):
            yield f"{number}.feed_forward.{part}", getattr(block, part).kernel.numpy()
        for name in (*attentions, "feed_forward"):
            yield f"{number}.{name}_norm", np.ones(stack.width, np.float32)


def _sinusoids(architecture: Architecture) -> np.ndarray:
    return sinusoids(tf.range(architecture.max_positions), architecture.width).numpy()
