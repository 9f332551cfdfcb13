"""Llama (Touvron et al., 2023), which Llama 3, TinyLlama and SmolLM2 also are."""

from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.pretrained.families.family import Config, Family, in_layer
from tfseqgen.pretrained.families.rotary import read_rotary


def _read(config: Config) -> Architecture:
    heads = config["num_attention_heads"]
    rotary = config.get("rope_scaling") or config.get("rope_parameters", {})
    return Architecture(
        vocabulary_size=config["vocab_size"],
        width=config["hidden_size"],
        decoder_depth=config["num_hidden_layers"],
        num_heads=heads,
        num_key_value_heads=config.get("num_key_value_heads", heads),
        head_dim=config.get("head_dim", config["hidden_size"] // heads),
        feed_forward_width=config["intermediate_size"],
        activation=config["hidden_act"],
        is_gated=True,
        has_attention_bias=config["attention_bias"],
        has_feed_forward_bias=config["mlp_bias"],
        norm="rms",
        norm_epsilon=config["rms_norm_eps"],
        is_pre_norm=True,
        positions="rotary",
        max_positions=config["max_position_embeddings"],
        rotary=read_rotary(rotary, config["rope_theta"]),
        is_tied=config["tie_word_embeddings"],
        attention_dropout=config["attention_dropout"],
    )


LLAMA = Family(
    model_class="LlamaForCausalLM",
    read=_read,
    defaults={
        "hidden_act": "silu",
        "attention_bias": False,
        "mlp_bias": False,
        "rms_norm_eps": 1e-6,
        "max_position_embeddings": 2048,
        "rope_theta": 10_000.0,
        "tie_word_embeddings": False,
        "attention_dropout": 0.0,
    },
    fixed={"rope_interleaved": False, "partial_rotary_factor": 1.0, "sliding_window": None},
    prefix="model.",
    names={
        "embedding": "model.embed_tokens",
        "head": "lm_head",
        "decoder.output_norm": "model.norm",
        **in_layer(
            "decoder.{n}",
            "model.layers.{n}",
            {
                "attention.query": "self_attn.q_proj",
                "attention.key": "self_attn.k_proj",
                "attention.value": "self_attn.v_proj",
                "attention.output_projection": "self_attn.o_proj",
                "attention.query_norm": "self_attn.q_norm",
                "attention.key_norm": "self_attn.k_norm",
                "attention_norm": "input_layernorm",
                "feed_forward.gate": "mlp.gate_proj",
                "feed_forward.up_projection": "mlp.up_proj",
                "feed_forward.down_projection": "mlp.down_proj",
                "feed_forward_norm": "post_attention_layernorm",
            },
        ),
    },
    unused=(r"layers\.\d+\.self_attn\.rotary_emb\.inv_freq", r"lm_head\.weight"),
    learning_rate=1e-4,
)
