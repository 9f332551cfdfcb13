"""Stored pretrained models, and a fine-tuning run that was cut off midway.

`python -m tests.promises.fine_tuned FOLDER` adds a set to a release's folder.
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER
from tests.promises.in_training import SOURCES, TARGETS
from tests.promises.state import briefly, killed_after, state_on_resuming, training_state
from tfseqgen.models import from_pretrained


def lora_trainer():
    model = from_pretrained("llama", lora_rank=2, chat=True, max_length=4)
    model.load_adapters("llama_adapters")
    return tsg.Trainer(model, [tsg.objectives.Reinforce(tsg.rewards.Length(), kl_weight=0.1)])


def clipped_trainer():
    length = tsg.rewards.Length()
    goals = [tsg.objectives.GRPO(length, updates=4, clip=0.1), tsg.objectives.PPO(length)]
    trainer = tsg.Trainer(from_pretrained("gpt2", lora_rank=1, max_length=4), goals)
    trainer.compile(keras.optimizers.SGD(0.1), run_eagerly=True)
    trainer.train_on_batch(SOURCES[:2])
    return trainer


def of_generator(model):
    return model.log_prob(SOURCES, TARGETS)


# How each is made, and what it is asked.
SAVED = {
    "flan_t5.keras": (lambda: from_pretrained("flan_t5"), of_generator),
    "marian.keras": (lambda: from_pretrained("marian"), of_generator),
    "gpt2.keras": (lambda: from_pretrained("gpt2"), of_generator),
    "trainer.keras": (lora_trainer, lambda x: [of_generator(x.model), of_generator(x.reference)]),
    "clipped_trainer.keras": (
        clipped_trainer,
        lambda x: [*training_state(x), x.objectives[0].clip],
    ),
    "encoder.keras": (
        lambda: tsg.models.TextEncoder.from_pretrained("roberta"),
        lambda model: model.embed(SOURCES[:1]),
    ),
    "classifier.keras": (
        lambda: tsg.models.TextClassifier.from_pretrained("distilbert", ["x", "y"]),
        lambda model: model.predict(SOURCES),
    ),
    "reward_model.keras": (
        lambda: tsg.models.RewardModel.from_pretrained("bert"),
        lambda model: model.score(SOURCES, TARGETS),
    ),
}


def fine_tune(folder):
    settings = {"lora": 1, "epochs": 2, "batch_tokens": 16, "learning_rate": 0.01, "dropout": 0}
    tsg.recipes.train(
        SOURCES,
        TARGETS,
        validation_data=(SOURCES, TARGETS),
        start_from=FOLDER / "t5",
        checkpoint=folder,
        **settings,
    )


@briefly()
def answer(path):
    if path.name in SAVED:
        return np.array(SAVED[path.name][1](tsg.models.load(path))).tolist()
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(path, Path(scratch, "run"))
        return state_on_resuming(lambda: fine_tune(copy))


def write(folder):
    keras.utils.set_random_seed(0)
    for name, (make, _) in SAVED.items():
        with contextlib.chdir(FOLDER):  # A model stores the name that it was loaded by.
            make().save(folder / name)
    with briefly(), killed_after(1):
        fine_tune(folder / "checkpoint")
    names = [*SAVED, "checkpoint"]
    rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(answer(folder / name))}" for name in names)
    (folder / "expected.json").write_text(f"{{\n{rows}\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve() / "fine_tuned"
    release.mkdir()
    write(release)
