"""RoBERTa (Liu et al., 2019) and XLM-R (Conneau et al., 2020)."""

import dataclasses

from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.pretrained.families.bert import BERT, body_names
from tfseqgen.pretrained.families.family import Config


def _read(config: Config) -> Architecture:
    offset = config["pad_token_id"] + 1  # Positions count on from the padding's.
    positions = config["max_position_embeddings"] - offset
    return dataclasses.replace(BERT.read(config), position_offset=offset, max_positions=positions)


ROBERTA = dataclasses.replace(
    BERT,
    model_class="RobertaModel",
    read=_read,
    defaults={**BERT.defaults, "pad_token_id": 1},
    prefix="roberta.",
    names={
        **body_names("roberta."),
        "pooler": "classifier.dense",
        "classifier": "classifier.out_proj",
    },
    unused=(*BERT.unused, r"lm_head\..+"),
    learning_rate=3e-5,
)
