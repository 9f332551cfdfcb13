"""Qwen2, Qwen2.5 and Qwen3 (Yang et al., 2024 and 2025): Llama, with biases or with more norms."""

import dataclasses

from tfseqgen.networks.transformer.architecture import Architecture, SlidingWindow
from tfseqgen.pretrained.families.family import Config
from tfseqgen.pretrained.families.llama import LLAMA


def _with_window(config: Config) -> Architecture:
    architecture = LLAMA.read(config)
    if not (config["use_sliding_window"] and "sliding_window" in config):  # Often set, and unused.
        return architecture
    layers = tuple(range(config["max_window_layers"], architecture.decoder_depth))
    if "layer_types" in config:
        layers = sliding_layers(config["layer_types"])
    window = SlidingWindow(size=config["sliding_window"], layers=layers, rotary=architecture.rotary)
    return dataclasses.replace(architecture, sliding_window=window if layers else None)


def sliding_layers(layer_types: list[str]) -> tuple[int, ...]:
    """Return the numbers of the layers that have a sliding window."""
    return tuple(number for number, kind in enumerate(layer_types) if kind == "sliding_attention")


def _read_qwen2(config: Config) -> Architecture:
    return dataclasses.replace(
        _with_window(config), has_attention_bias=True, has_attention_output_bias=False
    )


def _read_qwen3(config: Config) -> Architecture:
    return dataclasses.replace(_with_window(config), has_query_key_norm=True)


QWEN2 = dataclasses.replace(
    LLAMA,
    model_class="Qwen2ForCausalLM",
    read=_read_qwen2,
    defaults={
        **LLAMA.defaults,
        "max_position_embeddings": 32_768,
        "use_sliding_window": False,
        "max_window_layers": 28,
    },
    fixed={"partial_rotary_factor": 1.0},
)
QWEN3 = dataclasses.replace(
    QWEN2,
    model_class="Qwen3ForCausalLM",
    read=_read_qwen3,
    defaults={**QWEN2.defaults, "head_dim": 128},
)
