"""Gemma 3's text models (Gemma Team, 2025): Llama, with more norms and mostly sliding windows."""

import dataclasses

from tfseqgen.networks.transformer.architecture import Architecture, SlidingWindow
from tfseqgen.pretrained.families.family import Config, in_layer
from tfseqgen.pretrained.families.llama import LLAMA
from tfseqgen.pretrained.families.qwen import sliding_layers
from tfseqgen.pretrained.families.rotary import read_rotary


def _read(config: Config) -> Architecture:
    by_kind = config.get("rope_parameters", {})
    of_full = {**(by_kind.get("full_attention") or {}), **config.get("rope_scaling", {})}
    of_sliding = by_kind.get("sliding_attention") or {}
    period, depth = config["sliding_window_pattern"], config["num_hidden_layers"]
    layers = tuple(number for number in range(depth) if (number + 1) % period)
    if "layer_types" in config:
        layers = sliding_layers(config["layer_types"])
    window = SlidingWindow(
        size=config["sliding_window"],
        layers=layers,
        rotary=read_rotary(of_sliding, config["rope_local_base_freq"]),
    )
    as_llama = {**config, "hidden_act": config["hidden_activation"], "rope_scaling": of_full}
    return dataclasses.replace(
        LLAMA.read(as_llama),
        attention_scale=config["query_pre_attn_scalar"] ** -0.5,
        sliding_window=window if layers else None,
        has_query_key_norm=True,
        has_update_norms=True,
        norm_offset=1.0,
        embedding_scale=config["hidden_size"] ** 0.5,
    )


GEMMA3 = dataclasses.replace(
    LLAMA,
    model_class="Gemma3ForCausalLM",
    read=_read,
    defaults={
        **LLAMA.defaults,
        "hidden_activation": "gelu_pytorch_tanh",
        "head_dim": 256,
        "max_position_embeddings": 131_072,
        "query_pre_attn_scalar": 256,
        "rope_theta": 1_000_000.0,
        "rope_local_base_freq": 10_000.0,
        "sliding_window": 4096,
        "sliding_window_pattern": 6,
        "tie_word_embeddings": True,
    },
    fixed={
        "attn_logit_softcapping": None,
        "final_logit_softcapping": None,
        "use_bidirectional_attention": False,
    },
    names={
        **LLAMA.names,
        **in_layer(
            "decoder.{n}",
            "model.layers.{n}",
            {
                "attention_update_norm": "post_attention_layernorm",
                "feed_forward_norm": "pre_feedforward_layernorm",
                "feed_forward_update_norm": "post_feedforward_layernorm",
            },
        ),
    },
)
