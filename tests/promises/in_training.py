"""Stored files that must go on training: models with their optimizers, and runs cut off midway.

`python -m tests.promises.in_training FOLDER` adds a set to a release's folder, with what that
release made of each. It uses public names alone, so that any release can run it.
"""

import contextlib
import io
import json
import shutil
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np

import tfseqgen as tsg
from tests.promises.own_objective import Distillation
from tests.promises.state import briefly, killed_after, state_on_resuming, training_state
from tfseqgen.cli import main

SOURCES, TARGETS = ["a", "b b", "a b", "b a"], ["y x", "x", "y y", "x x"]
CHOICES = [tsg.ratings.Choice(*pair, "y") for pair in zip(SOURCES, TARGETS, strict=True)]
SMALL = {"width": 4, "heads": 1, "encoder_depth": 1, "decoder_depth": 1, "dropout": 0.0}
FILES = "--source source.txt --target target.txt --batch-tokens 6"
TUNE = f"tune start.keras {FILES} --epochs 1"
# Each command, and the steps after which it is killed.
COMMANDS = {
    "train": (
        f"train {FILES} --valid-source source.txt --valid-target target.txt --epochs 2 --width 4 "
        "--depth 1 --heads 1 --max-length 4",
        3,
    ),
    "tune_reward": (f"{TUNE} --reward chrf --reward reward.py:short=0.1 --kl-target 1", 1),
    "tune_ratings": (f"{TUNE} --ratings choices.jsonl", 3),
    "tune_dpo": (f"{TUNE} --ratings choices.jsonl --dpo", 1),
    "tune_adversarial": (f"{TUNE} --adversarial --seed 3", 1),
    "embed": ("embed source.txt --min-count 1 --latent-dim 2 --epochs 2", 1),
    "align": ("align --source source.txt --target target.txt --epochs 2", 1),
    "unpaired": ("unpaired style a.txt b.txt --width 4 --minutes 0.02", 1),
    # Stored as they were before `align` and `embed` kept words like "e-mail" whole.
    "align_split": ("align --source raw.txt --target raw.txt --epochs 2", 1),
    "embed_split": ("embed raw.txt --min-count 1 --latent-dim 2 --epochs 2", 1),
}
CORPORA = {
    name: [f"the {thing} was {word} ." for thing in "abcdefghijkl" for word in words]
    for name, words in {"a.txt": ("bad", "poor"), "b.txt": ("good", "fine")}.items()
}


def tokenizers():
    return [tsg.text.WordTokenizer(words) for words in (["a", "b"], ["x", "y", "z"])]


def seq2seq(**settings):
    return tsg.models.Seq2Seq(*tokenizers(), max_length=4, **SMALL, **settings)


def recurrent_model():
    return seq2seq(architecture="recurrent", domains=["formal", "plain"]), (SOURCES, TARGETS)


def reward_model():
    return tsg.models.RewardModel(*tokenizers(), **SMALL), [CHOICES]


def preference_trainer():
    discriminator = tsg.models.Discriminator(*tokenizers(), architecture="recurrent", **SMALL)
    objectives = [
        tsg.objectives.MaximumLikelihood(),
        tsg.objectives.DirectPreference(),
        tsg.objectives.Reinforce(tsg.rewards.Chrf(), baseline="greedy", kl_weight=0.5),
        tsg.objectives.Adversarial(discriminator, warm_up=0, discriminator_steps=2),
    ]
    return tsg.Trainer(seq2seq(), objectives, seed=1), [CHOICES]


def own_objective():
    return tsg.Trainer(seq2seq(), [Distillation()], seed=2), (SOURCES, TARGETS)


def two_corpora():
    model = tsg.models.Seq2Seq(tokenizers()[0], domains=["x", "y"], max_length=4, **SMALL)
    objectives = [
        tsg.objectives.Reconstruction(kl_weight=0.5, num_samples=2),
        tsg.objectives.Reinforce(tsg.rewards.Length(1), to="y", kl_weight=0.5),
        tsg.objectives.BackTranslation(),
    ]
    return tsg.Trainer(model, objectives, seed=3), [{"x": SOURCES, "y": ["b", "b b"]}]


def aligner():
    return tsg.models.WordAligner(*tokenizers(), width=1, max_jump=1), (SOURCES, TARGETS)


SAVED = {
    "recurrent.keras": recurrent_model,
    "reward_model.keras": reward_model,
    "preference_trainer.keras": preference_trainer,
    "own_objective.keras": own_objective,
    "recurrent.weights.h5": recurrent_model,
    "preference_trainer.weights.h5": preference_trainer,
}
SCRIPTS = {"own_objective": own_objective, "two_corpora": two_corpora, "aligner": aligner}


def compiled(case):
    keras.utils.set_random_seed(0)
    model, data = case()
    model.compile(keras.optimizers.SGD(0.01, momentum=0.9))
    return model, data


def trained_further(path):
    """Return the state that was loaded, once a further epoch has shown that it can go on."""
    model, data = compiled(SAVED[path.name])
    if path.suffix == ".keras":
        model = keras.saving.load_model(path)
    else:
        model.load_weights(path)
    state = training_state(model)
    assert np.isfinite(model.fit(*data, epochs=1, verbose=0).history["loss"]).all()
    return state


def run_script(name, folder):
    model, data = compiled(SCRIPTS[name])
    checkpoint = tsg.callbacks.Checkpoint(folder / f"{name}.checkpoint")
    logs = model.fit(*data, epochs=2, callbacks=[checkpoint], verbose=0).history
    assert len(logs["loss"]) == 2


def run_command(name, folder):
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        assert main([*COMMANDS[name][0].split(), "--out", f"{name}.keras"]) == 0
    assert (folder / f"{name}.keras").exists()


def resumed(folder, name):
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder / "runs", Path(scratch, "runs"))
        run = run_script if name in SCRIPTS else run_command
        return state_on_resuming(lambda: run(name, copy))


NAMES = [*SAVED, *SCRIPTS, *COMMANDS]


def answer(folder, name):
    with briefly():
        return trained_further(folder / name) if name in SAVED else resumed(folder, name)


@briefly()
def write_files(folder):
    for name, case in SAVED.items():
        model, data = compiled(case)
        model.fit(*data, epochs=2, verbose=0)
        (model.save if name.endswith(".keras") else model.save_weights)(folder / name)
    runs = folder / "runs"
    runs.mkdir()
    seq2seq().save(runs / "start.keras")
    texts = {
        **CORPORA,
        "raw.txt": ["an e-mail, from new_york."] * 3,
        "source.txt": SOURCES,
        "target.txt": TARGETS,
        "choices.jsonl": [json.dumps(vars(choice)) for choice in CHOICES],
        "reward.py": ["def short(samples):", "    return [-len(text) for text in samples.outputs]"],
    }
    for name, lines in texts.items():
        (runs / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    for name in SCRIPTS:
        with killed_after(1):
            run_script(name, runs)
    for name, (_, steps) in COMMANDS.items():
        with killed_after(steps):
            run_command(name, runs)


if __name__ == "__main__":
    release = Path(sys.argv[1]).resolve() / "in_training"
    release.mkdir()
    write_files(release)
    rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(answer(release, name))}" for name in NAMES)
    (release / "expected.json").write_text(f"{{\n{rows}\n}}\n", encoding="utf-8")
