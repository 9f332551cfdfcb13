"""The families of checkpoints, by their `model_type`."""

from tfseqgen.errors import InputError
from tfseqgen.pretrained.families.bart import BART
from tfseqgen.pretrained.families.bert import BERT
from tfseqgen.pretrained.families.distilbert import DISTILBERT
from tfseqgen.pretrained.families.family import Config, Family
from tfseqgen.pretrained.families.gemma import GEMMA3
from tfseqgen.pretrained.families.gpt2 import GPT2
from tfseqgen.pretrained.families.llama import LLAMA
from tfseqgen.pretrained.families.marian import MARIAN
from tfseqgen.pretrained.families.mbart import M2M100, MBART
from tfseqgen.pretrained.families.qwen import QWEN2, QWEN3
from tfseqgen.pretrained.families.roberta import ROBERTA
from tfseqgen.pretrained.families.t5 import GATED_T5, MT5, T5

GENERATORS = {
    "bart": BART,
    "gemma3_text": GEMMA3,
    "gpt2": GPT2,
    "llama": LLAMA,
    "m2m_100": M2M100,
    "marian": MARIAN,
    "mbart": MBART,
    "mt5": MT5,
    "qwen2": QWEN2,
    "qwen3": QWEN3,
    "t5": T5,
}
ENCODERS = {"bert": BERT, "distilbert": DISTILBERT, "roberta": ROBERTA, "xlm-roberta": ROBERTA}


def family_of(config: Config) -> Family:
    kind = config.get("model_type")
    if config.get("auto_map"):
        raise InputError("its auto_map asks for code of its own, which is never run")
    if kind == "t5" and str(config.get("feed_forward_proj")).startswith("gated-"):
        return GATED_T5
    family = {**GENERATORS, **ENCODERS}.get(str(kind))
    if family is None:
        raise InputError(
            f"its model_type {kind!r} is not known. The generators are {', '.join(GENERATORS)}, "
            f"and the encoders are {', '.join(ENCODERS)}"
        )
    return family
