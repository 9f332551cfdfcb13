"""Marian, as in opus-mt (Tiedemann and Thottingal, 2020): BART with sinusoidal positions."""

import dataclasses

from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.pretrained.families.bart import BART
from tfseqgen.pretrained.families.family import Config, require_setting


def _read(config: Config) -> Architecture:
    require_setting("decoder_vocab_size", config.get("decoder_vocab_size"), config["vocab_size"])
    return dataclasses.replace(
        BART.read(config), positions="sinusoidal", position_offset=0, has_embedding_norm=False
    )


MARIAN = dataclasses.replace(
    BART,
    model_class="MarianMTModel",
    read=_read,
    fixed={**BART.fixed, "share_encoder_decoder_embeddings": True},
    unused=(*BART.unused, r"(en|de)coder\.embed_positions\.weight"),
)
