"""A network in the terms of CTranslate2's model specifications."""

from typing import Any

import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.export.ctranslate2.network import Network
from tfseqgen.networks.transformer.architecture import Architecture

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
                rotary_dim=architecture.head_dim,
                rotary_interleave=False,
                qk_norm=architecture.has_query_key_norm,
                pre_post_layer_norm=architecture.has_update_norms,
                head_dim=architecture.head_dim,
            )
        if original := architecture.rotary.original_positions:
            settings["rotary_scaling_type"] = specs.attention_spec.RotaryScalingType.Llama3
            settings["original_max_position_embeddings"] = original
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
        if architecture.positions == "rotary":
            _fill_positions(layer.self_attention, number, architecture)
        _fill_feed_forward(layer.ffn, f"{block}.feed_forward", network)
        _fill_block_norms(layer, block, network)


def _fill_positions(attention: Any, layer: int, architecture: Architecture) -> None:
    rotary, window = architecture.rotary, architecture.sliding_window
    if window and layer in window.layers:
        rotary = window.rotary
        attention.sliding_window, attention.absolute_window = np.int32(window.size), True
    elif window:
        attention.sliding_window = np.int32(0)
    attention.rotary_base = np.float32(rotary.base)
    attention.rotary_scaling_factor = np.float32(rotary.factor)
    if rotary.original_positions is not None:
        attention.rotary_low_freq_factor = np.float32(rotary.low_turns)
        attention.rotary_high_freq_factor = np.float32(rotary.high_turns)
    elif rotary.factor != 1:
        linear = import_specs().attention_spec.RotaryScalingType.Linear
        attention.rotary_scaling_type = np.int8(linear)


def _fill_block_norms(layer: Any, block: str, network: Network) -> None:
    if network.architecture.has_update_norms:
        norms = {
            "attention_norm": layer.input_layer_norm,
            "attention_update_norm": layer.post_attention_layer_norm,
            "feed_forward_norm": layer.pre_feedforward_layer_norm,
            "feed_forward_update_norm": layer.post_feedforward_layer_norm,
        }
    else:
        norms = {
            "attention_norm": layer.self_attention.layer_norm,
            "feed_forward_norm": layer.ffn.layer_norm,
        }
    if hasattr(layer, "attention"):
        norms["cross_attention_norm"] = layer.attention.layer_norm
    if network.architecture.has_query_key_norm:
        norms["attention.query_norm"] = layer.self_attention.q_norm
        norms["attention.key_norm"] = layer.self_attention.k_norm
    for name, norm in norms.items():
        _fill_norm(norm, f"{block}.{name}", network)


def _fill_attention(attention: Any, key: str, groups: list[list[str]], network: Network) -> None:
    for linear, names in zip(attention.linear, [*groups, ["output_projection"]], strict=True):
        _fill_linear(linear, [f"{key}.{name}" for name in names], network)
    if (scale := network.architecture.attention_scale) is not None:
        attention.queries_scale = np.float32(scale)


def _fill_feed_forward(feed_forward: Any, key: str, network: Network) -> None:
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
    scale = network.weights.get(key, np.ones(network.architecture.width, np.float32))
    norm.gamma = scale + np.float32(network.architecture.norm_offset)
    if key in network.biases:
        norm.beta = network.biases[key]
