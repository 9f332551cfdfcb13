"""A network's settings and tensors, as llama.cpp names and orders them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.networks.transformer.architecture import Architecture, Rotary
from tfseqgen.networks.transformer.modules import Linear, Norm
from tfseqgen.networks.transformer.positions import rotary_frequencies

# llama.cpp's name for each `model_type`, and the activations that its graph stands for.
_SILU, _TANH_GELU = ("silu", "swish"), ("gelu_new", "gelu_pytorch_tanh")
_FAMILIES = {
    "gemma3_text": ("gemma3", _TANH_GELU),
    "gpt2": ("gpt2", _TANH_GELU),
    "llama": ("llama", _SILU),
    "qwen2": ("qwen2", _SILU),
    "qwen3": ("qwen3", _SILU),
}
_NAMES = {
    "embedding": "token_embd",
    "head": "output",
    "decoder.positions": "position_embd",
    "decoder.output_norm": "output_norm",
}
_NAMES_IN_BLOCK = {
    "attention.fused": "attn_qkv",
    "attention.query": "attn_q",
    "attention.key": "attn_k",
    "attention.value": "attn_v",
    "attention.output_projection": "attn_output",
    "attention.query_norm": "attn_q_norm",
    "attention.key_norm": "attn_k_norm",
    "attention_norm": "attn_norm",
    "attention_update_norm": "post_attention_norm",
    "feed_forward.gate": "ffn_gate",
    "feed_forward.up_projection": "ffn_up",
    "feed_forward.down_projection": "ffn_down",
    "feed_forward_norm": "ffn_norm",
    "feed_forward_update_norm": "post_ffw_norm",
}
_GEMMA_PERIOD = 6  # Every sixth layer attends to the whole text.


def family_name(backbone: Any) -> str:
    """Return llama.cpp's name for the network, or refuse one that it would run otherwise."""
    architecture = backbone.architecture
    name, activations = _FAMILIES[backbone.checkpoint_config["model_type"]]
    if architecture.activation not in activations:
        raise inexpressible(f"the activation {architecture.activation}")
    window, layers = architecture.sliding_window, range(architecture.decoder_depth)
    usual = tuple(n for n in layers if (n + 1) % _GEMMA_PERIOD) if name == "gemma3" else ()
    if (window.layers if window else ()) != usual or (window and window.rotary.factor != 1):
        raise inexpressible("this model's sliding windows")
    if architecture.has_attention_bias and name in ("gemma3", "qwen3"):
        raise inexpressible("attention_bias in this family")
    if architecture.rotary.original_positions and name != "llama":
        raise inexpressible("the rope_scaling llama3 in this family")
    return name


def inexpressible(setting: str) -> InputError:
    return InputError(f"GGUF cannot express {setting}: use ctranslate2 or transformers")


def add_settings(writer: Any, architecture: Architecture) -> None:
    writer.add_context_length(architecture.max_positions)
    writer.add_embedding_length(architecture.width)
    writer.add_block_count(architecture.decoder_depth)
    writer.add_feed_forward_length(architecture.feed_forward_width)
    writer.add_head_count(architecture.num_heads)
    writer.add_head_count_kv(architecture.num_key_value_heads)
    writer.add_key_length(architecture.head_dim)
    writer.add_value_length(architecture.head_dim)
    if architecture.norm == "layer":
        writer.add_layer_norm_eps(architecture.norm_epsilon)
        return
    rotary = architecture.rotary
    writer.add_layer_norm_rms_eps(architecture.norm_epsilon)
    writer.add_rope_dimension_count(architecture.head_dim)
    writer.add_rope_freq_base(rotary.base)
    if rotary.factor != 1 and rotary.original_positions is None:
        writer.add_string(f"{writer.arch}.rope.scaling.type", "linear")
        writer.add_rope_scaling_factor(rotary.factor)
    if window := architecture.sliding_window:
        writer.add_sliding_window(window.size)
        writer.add_rope_freq_base_swa(window.rotary.base)


def tensors(backbone: Any, family: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each weight by its name, with any adapter added in. A matrix is [outputs, inputs]."""
    architecture, adapters = backbone.architecture, backbone.mode().adapters
    rotary, head_dim = architecture.rotary, architecture.head_dim
    if rotary.original_positions:
        plain = rotary_frequencies(Rotary(base=rotary.base), head_dim)
        yield "rope_freqs.weight", plain / rotary_frequencies(rotary, head_dim)
    for module in backbone.transformer.modules():
        parts = {"weight": module.weight.numpy().astype(np.float32, copy=False)}
        if module.key in adapters:
            parts["weight"] = parts["weight"] + adapters[module.key].weight_update().numpy()
        if isinstance(module, Linear):
            parts["weight"] = parts["weight"].T
        if isinstance(module, Norm):
            parts["weight"] = parts["weight"] + architecture.norm_offset
        if module.key.endswith("query_norm") and architecture.attention_scale:
            parts["weight"] *= architecture.attention_scale * head_dim**0.5  # It has one scale.
        if module.bias is not None:
            parts["bias"] = module.bias.numpy()
        for part, values in parts.items():
            if family == "llama" and module.key.endswith(("attention.query", "attention.key")):
                values = _with_pairs_adjacent(values, head_dim)
            yield f"{_name(module.key)}.{part}", np.ascontiguousarray(values)


def _name(key: str) -> str:
    if key in _NAMES:
        return _NAMES[key]
    _, number, rest = key.split(".", 2)
    return f"blk.{number}.{_NAMES_IN_BLOCK[rest]}"


def _with_pairs_adjacent(values: np.ndarray, head_dim: int) -> np.ndarray:
    """For Llama, llama.cpp rotates units 2i and 2i + 1 together, and not i and i + head_dim / 2."""
    halves = values.reshape(-1, 2, head_dim // 2, *values.shape[1:])
    return halves.swapaxes(1, 2).reshape(values.shape)
