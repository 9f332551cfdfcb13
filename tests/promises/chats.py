"""Runs on a checkpoint with a chat template, which were cut off midway.

`python -m tests.promises.chats FOLDER` adds a set to a release's folder.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import keras

import tfseqgen as tsg
from tests.promises.state import briefly, killed_after, state_on_resuming

LLAMA = Path(__file__).parents[1] / "pretrained/files/llama"
ROLES = ["system", "user", "assistant", "user", "assistant"]
CHATS = [
    [{"role": role, "content": text} for role, text in zip(ROLES, texts, strict=True)]
    for texts in (["be", "the dog", "le chien", "a", "un"], ["be", "a cat", "un chat", "b", "où"])
]
PAIRS = ["the dog", "a cat"] * 4, [" le chien", " un chat"] * 4
SETTINGS = {"start_from": LLAMA, "lora": 1, "epochs": 2, "batch_tokens": 16, "learning_rate": 0.01}


def fit(folder):
    model = tsg.models.from_pretrained(LLAMA, lora_rank=1)
    model.compile()
    model.fit(CHATS, batch_size=1, epochs=2, callbacks=[tsg.callbacks.Checkpoint(folder)])


RUNS = {
    "fit": fit,
    "train": lambda folder: tsg.recipes.train(CHATS, checkpoint=folder, **SETTINGS),
    "raw_prompts": lambda folder: tsg.recipes.train(*PAIRS, checkpoint=folder, **SETTINGS),
    "adversarial": lambda folder: tsg.recipes.tune(
        LLAMA, *PAIRS, adversarial=True, lora=1, epochs=2, checkpoint=folder
    ),
}


def answer(path):
    writes_long_samples = path.name == "adversarial"
    with briefly(eagerly=not writes_long_samples), tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(path, Path(scratch, "run"))
        return state_on_resuming(lambda: RUNS[path.name](copy))


if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve() / "chats"
    release.mkdir()
    keras.utils.set_random_seed(0)
    for name, run in RUNS.items():
        with briefly(), killed_after(1):
            run(release / name)
    answers = {name: answer(release / name) for name in RUNS}
    (release / "expected.json").write_text(json.dumps(answers) + "\n", encoding="utf-8")
