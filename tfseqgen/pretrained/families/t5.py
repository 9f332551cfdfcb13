"""T5 (Raffel et al., 2020), T5 1.1, flan-T5, ByT5 and mT5."""

import dataclasses

from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.pretrained.families.family import Config, Family, in_layer


def _read(config: Config) -> Architecture:
    kind, rate = config["feed_forward_proj"], config["dropout_rate"]
    # Before Transformers 5, it was tying that scaled the decoder's outputs.
    is_scaled = config.get("scale_decoder_outputs", config["tie_word_embeddings"])
    return Architecture(
        vocabulary_size=config["vocab_size"],
        width=config["d_model"],
        encoder_depth=config["num_layers"],
        decoder_depth=config.get("num_decoder_layers", config["num_layers"]),
        num_heads=config["num_heads"],
        num_key_value_heads=config["num_heads"],
        head_dim=config["d_kv"],
        feed_forward_width=config["d_ff"],
        activation="gelu_new" if kind == "gated-gelu" else kind.removeprefix("gated-"),
        is_gated=kind.startswith("gated-"),
        has_attention_bias=False,
        has_feed_forward_bias=False,
        attention_scale=1.0,
        norm="rms",
        norm_epsilon=config["layer_norm_epsilon"],
        is_pre_norm=True,
        positions="relative",
        max_positions=config["n_positions"],
        relative_buckets=config["relative_attention_num_buckets"],
        relative_max_distance=config["relative_attention_max_distance"],
        output_scale=config["d_model"] ** -0.5 if is_scaled else 1.0,
        is_tied=config["tie_word_embeddings"],
        dropout=rate,
        embedding_dropout=rate,
        attention_dropout=rate,
        activation_dropout=rate,
        output_dropout=rate,
    )


def _family(feed_forward: dict[str, str]) -> Family:
    attention = {"query": "q", "key": "k", "value": "v", "output_projection": "o"}
    block = "{stack}.block.{n}.layer"
    return Family(
        model_class="T5ForConditionalGeneration",
        read=_read,
        defaults={
            "feed_forward_proj": "relu",
            "dropout_rate": 0.1,
            "layer_norm_epsilon": 1e-6,
            "n_positions": 512,
            "relative_attention_num_buckets": 32,
            "relative_attention_max_distance": 128,
            "tie_word_embeddings": True,
        },
        fixed={"is_encoder_decoder": True},
        prefix="",
        names={
            "embedding": "shared",
            "head": "lm_head",
            "{stack}.positions": "{stack}.block.0.layer.0.SelfAttention.relative_attention_bias",
            "{stack}.output_norm": "{stack}.final_layer_norm",
            **in_layer("{stack}.{n}.attention", f"{block}.0.SelfAttention", attention),
            "{stack}.{n}.attention_norm": f"{block}.0.layer_norm",
            **in_layer("decoder.{n}.cross_attention", f"{block}.1.EncDecAttention", attention),
            "decoder.{n}.cross_attention_norm": f"{block}.1.layer_norm",
            **in_layer("encoder.{n}.feed_forward", f"{block}.1.DenseReluDense", feed_forward),
            "encoder.{n}.feed_forward_norm": f"{block}.1.layer_norm",
            **in_layer("decoder.{n}.feed_forward", f"{block}.2.DenseReluDense", feed_forward),
            "decoder.{n}.feed_forward_norm": f"{block}.2.layer_norm",
        },
        unused=(
            r"(en|de)coder\.embed_tokens\.weight",
            r"lm_head\.weight",
            r"decoder\.block\.0\.layer\.1\.EncDecAttention\.relative_attention_bias\.weight",
        ),
        learning_rate=1e-3,
        tuning_share=0.3,
        preference_share=0.3,
    )


T5 = _family({"up_projection": "wi", "down_projection": "wo"})
GATED_T5 = _family({"gate": "wi_0", "up_projection": "wi_1", "down_projection": "wo"})
MT5 = dataclasses.replace(
    GATED_T5,
    model_class="MT5ForConditionalGeneration",
    defaults={**T5.defaults, "feed_forward_proj": "gated-gelu", "scale_decoder_outputs": False},
)
