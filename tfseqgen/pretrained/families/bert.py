"""BERT (Devlin et al., 2019), which the MiniLM sentence encoders also are."""

from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.pretrained.families.family import Config, Family, in_layer


def _read(config: Config) -> Architecture:
    heads = config["num_attention_heads"]
    return Architecture(
        vocabulary_size=config["vocab_size"],
        width=config["hidden_size"],
        encoder_depth=config["num_hidden_layers"],
        num_heads=heads,
        num_key_value_heads=heads,
        head_dim=config["hidden_size"] // heads,
        feed_forward_width=config["intermediate_size"],
        activation=config["hidden_act"],
        norm_epsilon=config["layer_norm_eps"],
        is_pre_norm=False,
        has_embedding_norm=True,
        positions="learned",
        max_positions=config["max_position_embeddings"],
        token_types=config["type_vocab_size"],
        dropout=config["hidden_dropout_prob"],
        embedding_dropout=config["hidden_dropout_prob"],
        attention_dropout=config["attention_probs_dropout_prob"],
    )


def body_names(prefix: str) -> dict[str, str]:
    return {
        "embedding": f"{prefix}embeddings.word_embeddings",
        "token_types": f"{prefix}embeddings.token_type_embeddings",
        "encoder.positions": f"{prefix}embeddings.position_embeddings",
        "encoder.embedding_norm": f"{prefix}embeddings.LayerNorm",
        **in_layer(
            "encoder.{n}",
            prefix + "encoder.layer.{n}",
            {
                "attention.query": "attention.self.query",
                "attention.key": "attention.self.key",
                "attention.value": "attention.self.value",
                "attention.output_projection": "attention.output.dense",
                "attention_norm": "attention.output.LayerNorm",
                "feed_forward.up_projection": "intermediate.dense",
                "feed_forward.down_projection": "output.dense",
                "feed_forward_norm": "output.LayerNorm",
            },
        ),
    }


BERT = Family(
    model_class="BertModel",
    read=_read,
    defaults={
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-12,
        "max_position_embeddings": 512,
        "type_vocab_size": 2,
        "hidden_dropout_prob": 0.1,
        "attention_probs_dropout_prob": 0.1,
    },
    fixed={"position_embedding_type": "absolute", "is_decoder": False},
    prefix="bert.",
    names={**body_names("bert."), "pooler": "bert.pooler.dense", "classifier": "classifier"},
    unused=(r"(cls|pooler|classifier|qa_outputs)\..+", r"embeddings\.(position|token_type)_ids"),
    learning_rate=5e-5,
)
