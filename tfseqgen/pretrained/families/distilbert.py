"""DistilBERT (Sanh et al., 2019)."""

from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.pretrained.families.family import Config, Family, in_layer


def _read(config: Config) -> Architecture:
    return Architecture(
        vocabulary_size=config["vocab_size"],
        width=config["dim"],
        encoder_depth=config["n_layers"],
        num_heads=config["n_heads"],
        num_key_value_heads=config["n_heads"],
        head_dim=config["dim"] // config["n_heads"],
        feed_forward_width=config["hidden_dim"],
        activation=config["activation"],
        norm_epsilon=1e-12,
        is_pre_norm=False,
        has_embedding_norm=True,
        positions="learned",  # Even sinusoidal ones are stored as a table.
        max_positions=config["max_position_embeddings"],
        pooler_activation="relu",
        dropout=config["dropout"],
        embedding_dropout=config["dropout"],
        attention_dropout=config["attention_dropout"],
    )


DISTILBERT = Family(
    model_class="DistilBertModel",
    read=_read,
    defaults={
        "activation": "gelu",
        "max_position_embeddings": 512,
        "dropout": 0.1,
        "attention_dropout": 0.1,
    },
    fixed={},
    prefix="distilbert.",
    names={
        "embedding": "distilbert.embeddings.word_embeddings",
        "encoder.positions": "distilbert.embeddings.position_embeddings",
        "encoder.embedding_norm": "distilbert.embeddings.LayerNorm",
        **in_layer(
            "encoder.{n}",
            "distilbert.transformer.layer.{n}",
            {
                "attention.query": "attention.q_lin",
                "attention.key": "attention.k_lin",
                "attention.value": "attention.v_lin",
                "attention.output_projection": "attention.out_lin",
                "attention_norm": "sa_layer_norm",
                "feed_forward.up_projection": "ffn.lin1",
                "feed_forward.down_projection": "ffn.lin2",
                "feed_forward_norm": "output_layer_norm",
            },
        ),
        "pooler": "pre_classifier",
        "classifier": "classifier",
    },
    unused=(
        r"(vocab_\w+|pre_classifier|classifier|qa_outputs)\..+",
        r"embeddings\.position_ids",
    ),
    learning_rate=5e-5,
)
