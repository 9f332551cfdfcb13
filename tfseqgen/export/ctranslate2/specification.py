"""A network in the terms of CTranslate2's model specifications."""

from typing import Any

import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.export.ctranslate2.network import Network

_ACTIVATIONS = {
    "gelu": "GELU",
    "gelu_new": "GELUTanh",
    "gelu_pytorch_tanh": "GELUTanh",
    "relu": "RELU",
    "silu": "SWISH",
    "swish": "SWISH",
    "tanh": "Tanh",
}


def specification(network: Network) -> Any:
    """Return the specification with its weights, and as yet no vocabulary."""
    specs, architecture = import_specs(), network.architecture
    settings = {
        "num_heads": architecture.num_heads,
        "pre_norm": architecture.is_pre_norm,
        "activation": specs.Activation[_ACTIVATIONS[architecture.activation]],
        "layernorm_embedding": architecture.has_embedding_norm,
        "ffn_glu": architecture.is_gated,
        "rms_norm": architecture.norm == "rms",
    }
    if architecture.encoder_depth:
        spec = specs.TransformerSpec.from_config(
            (architecture.encoder_depth, architecture.decoder_depth),
            relative_attention_bias=architecture.positions == "relative",
            **settings,
        )
        spec.encoder.embeddings[0].weight = network.weights["source_embedding"].copy()
        _fill_stack(spec.encoder, "encoder", network)
    else:
        if architecture.positions == "rotary":
            settings.update(
                rotary_dim=0,  # All of a head.
                rotary_interleave=False,
                rotary_base=architecture.rotary_base,
                head_dim=architecture.head_dim,
            )
        if architecture.num_key_value_heads != architecture.num_heads:
            settings["num_heads_kv"] = architecture.num_key_value_heads
        spec = specs.TransformerDecoderModelSpec.from_config(architecture.decoder_depth, **settings)

    # Copies, since quantising scales an array in place.
    spec.decoder.embeddings.weight = network.weights["embedding"].copy()
    spec.decoder.projection.weight = network.weights["head"].copy()
    if "head" in network.biases:
        spec.decoder.projection.bias = network.biases["head"]
    if architecture.output_scale != 1:
        spec.decoder.scale_outputs = architecture.output_scale
    _fill_stack(spec.decoder, "decoder", network)
    spec.config.layer_norm_epsilon = architecture.norm_epsilon
    return spec


def import_specs() -> Any:
    try:
        from ctranslate2 import specs
    except ImportError as error:
        raise InputError("this export needs CTranslate2: pip install ctranslate2") from error
    return specs


def _fill_stack(stack: Any, key: str, network: Network) -> None:
    architecture = network.architecture
    # CTranslate2 takes a number for the scale itself, and False for none.
    stack.scale_embeddings = architecture.embedding_scale != 1 and architecture.embedding_scale
    if architecture.positions in ("learned", "sinusoidal"):
        stack.position_encodings.encodings = network.weights[f"{key}.positions"]
    if architecture.has_embedding_norm:
        _fill_norm(stack.layernorm_embedding, f"{key}.embedding_norm", network)
    if architecture.is_pre_norm:
        _fill_norm(stack.layer_norm, f"{key}.output_norm", network)

    projections = ["fused"] if architecture.fuses_projections else ["query", "key", "value"]
    for number, layer in enumerate(stack.layer):
        block = f"{key}.{number}"
        _fill_attention(layer.self_attention, f"{block}.attention", [projections], network)
        if architecture.positions == "relative":
            reach = np.int32(architecture.relative_max_distance)
            layer.self_attention.relative_attention_bias = network.weights[f"{key}.positions"]
            layer.self_attention.relative_attention_max_distance = reach
        if key == "decoder" and architecture.encoder_depth:
            groups = [["query"], ["key", "value"]]
            _fill_attention(layer.attention, f"{block}.cross_attention", groups, network)
        _fill_feed_forward(layer.ffn, f"{block}.feed_forward", network)


def _fill_attention(attention: Any, key: str, groups: list[list[str]], network: Network) -> None:
    _fill_norm(attention.layer_norm, f"{key}_norm", network)
    for linear, names in zip(attention.linear, [*groups, ["output_projection"]], strict=True):
        _fill_linear(linear, [f"{key}.{name}" for name in names], network)
    if not network.architecture.scales_attention:
        attention.queries_scale = 1.0


def _fill_feed_forward(feed_forward: Any, key: str, network: Network) -> None:
    _fill_norm(feed_forward.layer_norm, f"{key}_norm", network)
    names = {"linear_0": "up_projection", "linear_1": "down_projection"}
    if network.architecture.is_gated:
        names.update(linear_0="gate", linear_0_noact="up_projection")
    for theirs, ours in names.items():
        _fill_linear(getattr(feed_forward, theirs), [f"{key}.{ours}"], network)


def _fill_linear(linear: Any, keys: list[str], network: Network) -> None:
    """Several projections of one input are one matrix there."""
    linear.weight = np.ascontiguousarray(np.concatenate([network.weights[key].T for key in keys]))
    if keys[0] in network.biases:
        linear.bias = np.concatenate([network.biases[key] for key in keys])


def _fill_norm(norm: Any, key: str, network: Network) -> None:
    norm.gamma = network.weights.get(key, np.ones(network.architecture.width, np.float32))
    if key in network.biases:
        norm.beta = network.biases[key]
