"""BART (Lewis et al., 2020)."""

from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.pretrained.families.family import Config, Family, in_layer, require_setting

_LAYER = "model.{stack}.layers.{n}"
_ATTENTION = {
    "query": "q_proj",
    "key": "k_proj",
    "value": "v_proj",
    "output_projection": "out_proj",
}


def _read(config: Config) -> Architecture:
    heads, inner = config["encoder_attention_heads"], config["encoder_ffn_dim"]
    require_setting("decoder_attention_heads", config["decoder_attention_heads"], heads)
    require_setting("decoder_ffn_dim", config["decoder_ffn_dim"], inner)
    return Architecture(
        vocabulary_size=config["vocab_size"],
        width=config["d_model"],
        encoder_depth=config["encoder_layers"],
        decoder_depth=config["decoder_layers"],
        num_heads=heads,
        num_key_value_heads=heads,
        head_dim=config["d_model"] // heads,
        feed_forward_width=inner,
        activation=config["activation_function"],
        norm_epsilon=1e-5,
        is_pre_norm=False,
        has_embedding_norm=True,
        positions="learned",
        max_positions=config["max_position_embeddings"],
        position_offset=2,
        embedding_scale=config["d_model"] ** 0.5 if config["scale_embedding"] else 1.0,
        is_tied=config["tie_word_embeddings"],
        has_output_bias=True,
        dropout=config["dropout"],
        embedding_dropout=config["dropout"],
        attention_dropout=config["attention_dropout"],
        activation_dropout=config["activation_dropout"],
    )


BART = Family(
    model_class="BartForConditionalGeneration",
    read=_read,
    defaults={
        "activation_function": "gelu",
        "max_position_embeddings": 1024,
        "scale_embedding": False,
        "tie_word_embeddings": True,
        "dropout": 0.1,
        "attention_dropout": 0.0,
        "activation_dropout": 0.0,
    },
    fixed={
        "is_encoder_decoder": True,
        "normalize_before": False,
        "add_final_layer_norm": False,
        "encoder_layerdrop": 0.0,
        "decoder_layerdrop": 0.0,
    },
    prefix="model.",
    names={
        "embedding": "model.shared",
        "head": "lm_head",
        "output_bias": "final_logits_bias",
        "{stack}.positions": "model.{stack}.embed_positions",
        "{stack}.embedding_norm": "model.{stack}.layernorm_embedding",
        **in_layer("{stack}.{n}.attention", f"{_LAYER}.self_attn", _ATTENTION),
        **in_layer("{stack}.{n}.cross_attention", f"{_LAYER}.encoder_attn", _ATTENTION),
        **in_layer(
            "{stack}.{n}",
            _LAYER,
            {
                "attention_norm": "self_attn_layer_norm",
                "cross_attention_norm": "encoder_attn_layer_norm",
                "feed_forward.up_projection": "fc1",
                "feed_forward.down_projection": "fc2",
                "feed_forward_norm": "final_layer_norm",
            },
        ),
    },
    unused=(r"(en|de)coder\.(embed_tokens\.weight|version)", r"lm_head\.weight"),
    learning_rate=5e-5,
)
