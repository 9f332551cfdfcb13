"""The tiny checkpoints of `make_checkpoints.py`, and what Transformers answered."""

import functools
import json
import shutil
from pathlib import Path

import tfseqgen as tsg

FOLDER = Path(__file__).with_name("files")
ANSWERS = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))
PAIRS = SOURCES, TARGETS = ANSWERS["sources"], ANSWERS["targets"]
GENERATORS = ["t5", "flan_t5", "bart", "marian", "gpt2", "llama"]
ENCODERS = ["bert", "distilbert", "roberta", "xlm_roberta"]
NEW_TOKENS = 12


def load(name, **settings):
    return tsg.models.from_pretrained(FOLDER / name, **settings)


# For tests that change no weight.
shared = functools.cache(load)


def changed_copy(name, folder, file="config.json", **settings):
    copy = shutil.copytree(FOLDER / name, folder / name)
    path = copy / file
    path.write_text(json.dumps({**json.loads(path.read_text()), **settings}))
    return copy
