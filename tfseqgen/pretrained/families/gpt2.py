"""GPT-2 (Radford et al., 2019)."""

from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.pretrained.families.family import Config, Family, in_layer


def _read(config: Config) -> Architecture:
    return Architecture(
        vocabulary_size=config["vocab_size"],
        width=config["n_embd"],
        decoder_depth=config["n_layer"],
        num_heads=config["n_head"],
        num_key_value_heads=config["n_head"],
        head_dim=config["n_embd"] // config["n_head"],
        feed_forward_width=config.get("n_inner", 4 * config["n_embd"]),
        activation=config["activation_function"],
        fuses_projections=True,
        norm_epsilon=config["layer_norm_epsilon"],
        is_pre_norm=True,
        positions="learned",
        max_positions=config["n_positions"],
        is_tied=config["tie_word_embeddings"],
        dropout=config["resid_pdrop"],
        embedding_dropout=config["embd_pdrop"],
        attention_dropout=config["attn_pdrop"],
    )


GPT2 = Family(
    model_class="GPT2LMHeadModel",
    read=_read,
    defaults={
        "activation_function": "gelu_new",
        "layer_norm_epsilon": 1e-5,
        "n_positions": 1024,
        "tie_word_embeddings": True,
        "resid_pdrop": 0.1,
        "embd_pdrop": 0.1,
        "attn_pdrop": 0.1,
    },
    fixed={"scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False},
    prefix="transformer.",
    names={
        "embedding": "transformer.wte",
        "head": "lm_head",
        "decoder.positions": "transformer.wpe",
        "decoder.output_norm": "transformer.ln_f",
        **in_layer(
            "decoder.{n}",
            "transformer.h.{n}",
            {
                "attention.fused": "attn.c_attn",
                "attention.output_projection": "attn.c_proj",
                "attention_norm": "ln_1",
                "feed_forward.up_projection": "mlp.c_fc",
                "feed_forward.down_projection": "mlp.c_proj",
                "feed_forward_norm": "ln_2",
            },
        ),
    },
    unused=(r"h\.\d+\.attn\.(masked_)?bias", r"lm_head\.weight"),
    stores_kernels=True,
    learning_rate=1e-4,
    tuning_share=0.8,
)
