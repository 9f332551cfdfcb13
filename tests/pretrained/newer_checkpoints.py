"""The tiny checkpoints of `make_families.py`, and what Transformers answered."""

import functools
import json
from pathlib import Path

import tfseqgen as tsg

FOLDER = Path(__file__).with_name("families")
ANSWERS = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))
DECODERS = ["qwen2", "qwen3", "llama3", "tinyllama", "gemma3"]
TRANSLATORS = ["m2m100", "nllb", "mbart50"]
FAMILIES = [*DECODERS, *TRANSLATORS, "mt5", "byt5"]


def load(name, **settings):
    return tsg.models.from_pretrained(FOLDER / name, **ANSWERS[name]["settings"] | settings)


# For tests that change no weight.
shared = functools.cache(load)
