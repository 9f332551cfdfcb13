"""Python's plain way and the command start each kind of run with the same settings.

Each run is stopped as its loop is about to start, so no graph is built and nothing is trained.
"""

import json
import random
import runpy
import warnings
from pathlib import Path
from unittest.mock import MagicMock

import keras
import pytest

import tfseqgen as tsg
from tfseqgen.cli import main
from tfseqgen.data.ratings import hold_out_ratings
from tfseqgen.engine.checkpoints.fingerprints import settings_of, without_automatic_names
from tfseqgen.engine.loop import TrainingLoop

PRETRAINED = Path(__file__).parents[1] / "pretrained" / "files"
T5, LLAMA, CLASSIFIER = (PRETRAINED / name for name in ("t5", "llama", "distilbert"))
_rng = random.Random(0)
_ORDERS = [(_rng.choice(["Tom", "Mary", "Ann"]), _rng.randrange(99)) for _ in range(520)]
# Enough pairs of raw text for pass-through tokens, and for the batch size to show in the steps.
PROSE = (
    [f"{name} paid {price} dollars for the old house." for name, price in _ORDERS],
    [f"{name} a payé {price} dollars pour la vieille maison." for name, price in _ORDERS],
)
WORDS = tuple([text.lower().replace(".", " .") for text in side[:200]] for side in PROSE)
CHOICES = [tsg.ratings.Choice(*pair, "non") for pair in zip(*WORDS, strict=True)][:40]
CHATS = [
    [{"role": "user", "content": source}, {"role": "assistant", "content": target}]
    for source, target in zip(*WORDS, strict=True)
]


def files(name, sides=("source", "target")):
    """The flags for a corpus. It also validates on itself, so that no text is held out."""
    return " ".join(f"--{x}{side} {name}.{side}" for x in ("", "valid-") for side in sides)


def fit(model, *data, epochs=50):
    model.compile()
    model.fit(*data, epochs=epochs, verbose=0)


def improve(model, objective, data=WORDS):
    fit(tsg.Trainer(model, [objective]), *data)


def ours():
    return tsg.models.load("ours.keras")


def reinforce(reward, model=ours):
    return lambda: improve(model(), tsg.objectives.Reinforce(reward()))


def t5():
    return tsg.models.from_pretrained(T5)


def mine():
    return runpy.run_path("mine.py")["short"]


def reward_model():
    reward = tsg.models.RewardModel.from_generator(ours())
    reward.compile()
    return reward


def adversarial():
    model = ours()
    model.adapt(tsg.text.Pairs(*WORDS))
    improve(model, tsg.objectives.Adversarial(tsg.models.Discriminator.from_generator(model)))


def direct_preference():
    # The command keeps some ratings back, to report the agreement with them.
    improve(ours(), tsg.objectives.DirectPreference(), [hold_out_ratings(CHOICES)[0]])


TRAIN = "train --epochs 50"
TUNE = f"tune --epochs 50 {files('words')}"
RUNS = {
    "words": (f"{TRAIN} {files('words')}", lambda: fit(tsg.models.for_corpus(*WORDS), *WORDS)),
    "raw prose": (f"{TRAIN} {files('prose')}", lambda: fit(tsg.models.for_corpus(*PROSE), *PROSE)),
    "language model": (
        f"{TRAIN} {files('words', ['target'])}",
        lambda: fit(tsg.models.for_corpus(WORDS[1]), WORDS[1]),
    ),
    "from ours": (f"{TRAIN} {files('words')} --from ours.keras", lambda: fit(ours(), *WORDS)),
    "from pretrained": (f"{TRAIN} {files('words')} --from {T5}", lambda: fit(t5(), *WORDS)),
    "conversations": (
        f"{TRAIN} --data chats.jsonl --valid-data chats.jsonl --from {LLAMA}",
        lambda: fit(tsg.models.from_pretrained(LLAMA), CHATS),
    ),
    "metric": (f"{TUNE} ours.keras --reward bleu", reinforce(tsg.rewards.Bleu)),
    "weighted metric": (
        f"{TUNE} ours.keras --reward chrf=2",
        reinforce(lambda: tsg.rewards.WeightedSum([(tsg.rewards.Chrf(), 2.0)])),
    ),
    "function": (f"{TUNE} ours.keras --reward mine.py:short", reinforce(mine)),
    "function, pretrained": (f"{TUNE} {T5} --reward mine.py:short", reinforce(mine, t5)),
    "classifier": (
        f"{TUNE} {LLAMA} --reward {CLASSIFIER}:good",
        reinforce(
            lambda: tsg.rewards.Classifier(str(CLASSIFIER), "good"),
            lambda: tsg.models.from_pretrained(LLAMA),
        ),
    ),
    "reward model": (f"{TUNE} ours.keras --ratings choices.jsonl", reinforce(reward_model)),
    "grpo": (
        f"{TUNE} ours.keras --reward length --algorithm grpo",
        lambda: improve(ours(), tsg.objectives.GRPO(tsg.rewards.Length())),
    ),
    "dpo": (f"{TUNE} ours.keras --ratings choices.jsonl --dpo", direct_preference),
    "discriminator": (f"{TUNE} ours.keras --adversarial", adversarial),
    "align": (
        "align --source words.source --target words.target",
        lambda: fit(tsg.models.WordAligner.for_corpus(*WORDS), *WORDS, epochs=None),
    ),
    "embed": (
        "embed words.target",
        lambda: fit(tsg.models.BayesianSkipGram.for_corpus(WORDS[1]), WORDS[1], epochs=None),
    ),
}


class Started(BaseException):
    """Carries the settings of a run out of its `fit`."""


def stop_at_start(loop):
    model = loop.run.model
    settings = {
        # The command notes the conversations that it has learned only when it ends.
        "model": {**model.trained_model().get_config(), "learned_sources": None},
        "optimizer": keras.optimizers.serialize(model.optimizer),
        "batches": [model.default_batch_tokens, model.default_batch_size, model.micro_batches],
        "steps and seconds": loop.run.limits,
    }
    if isinstance(model, tsg.Trainer):
        settings["trainer"] = model.settings
        settings["objectives"] = [(type(x), settings_of(x)) for x in model.objectives]
        rewards = [x.python_reward for x in model.objectives if getattr(x, "python_reward", None)]
        settings["rewards"] = [getattr(x.function, "get_config", dict)() for x in rewards]
    raise Started(without_automatic_names(settings))


def as_lines(settings):
    """Lines of JSON, so that a failure shows the very setting that differs."""

    def plain(part):
        return getattr(part, "__name__", None) or without_automatic_names(part.get_config())

    return json.dumps(settings, indent=1, default=plain).splitlines()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, translator_file):
    folder = tmp_path_factory.mktemp("runs")
    lines = {
        **dict(zip(("words.source", "words.target"), WORDS, strict=True)),
        **dict(zip(("prose.source", "prose.target"), PROSE, strict=True)),
        "choices.jsonl": [json.dumps(vars(choice)) for choice in CHOICES],
        "chats.jsonl": [json.dumps({"messages": messages}) for messages in CHATS],
        "mine.py": ["def short(samples): return [-len(text) for text in samples.outputs]"],
    }
    for name, texts in lines.items():
        (folder / name).write_text("\n".join(texts), encoding="utf-8")
    (folder / "ours.keras").write_bytes(translator_file.read_bytes())
    return folder


@pytest.mark.parametrize("kind", RUNS)
def test_python_and_the_command_start_with_the_same_settings(kind, folder, monkeypatch, tmp_path):
    line, plain_way = RUNS[kind]
    monkeypatch.chdir(folder)
    monkeypatch.setattr(TrainingLoop, "train", stop_at_start)
    monkeypatch.setattr(tsg.models.RewardModel, "fit", lambda *_, **__: None)  # It comes first.
    monkeypatch.setattr("tfseqgen.recipes.training.run.Comparison", MagicMock())  # It generates.
    # A rate for data too small to judge by is the recipe's, as the judging is.
    monkeypatch.setattr("tfseqgen.recipes.tuning.run._Tuning._gentle_rate", lambda _: {})
    with warnings.catch_warnings(action="ignore"):
        with pytest.raises(Started) as command:
            main([*line.split(), "--out", str(tmp_path / "out.keras")])
        keras.utils.set_random_seed(0)
        with pytest.raises(Started) as python:
            plain_way()
    assert as_lines(python.value.args[0]) == as_lines(command.value.args[0])
