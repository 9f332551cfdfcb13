"""mBART (Liu et al., 2020), M2M100 (Fan et al., 2021) and NLLB: BART, with its norms first."""

import dataclasses

from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.pretrained.families.bart import BART
from tfseqgen.pretrained.families.family import Config


def _read_mbart(config: Config) -> Architecture:
    return dataclasses.replace(BART.read(config), is_pre_norm=True)


def _read_m2m100(config: Config) -> Architecture:
    return dataclasses.replace(
        _read_mbart(config),
        has_embedding_norm=False,
        has_output_bias=False,
        positions="sinusoidal",
        position_offset=config["pad_token_id"] + 1,
        has_fairseq_sinusoids=True,
    )


MBART = dataclasses.replace(
    BART,
    model_class="MBartForConditionalGeneration",
    read=_read_mbart,
    # M2M100 skipped layers at random in training. Fine-tuning here runs every layer.
    fixed={"is_encoder_decoder": True},
    names={**BART.names, "{stack}.output_norm": "model.{stack}.layer_norm"},
)
M2M100 = dataclasses.replace(
    MBART,
    model_class="M2M100ForConditionalGeneration",
    read=_read_m2m100,
    defaults={
        **BART.defaults,
        "activation_function": "relu",
        "scale_embedding": True,
        "attention_dropout": 0.1,
        "pad_token_id": 1,
    },
    unused=(*BART.unused, r"(en|de)coder\.embed_positions\.weights"),
)
