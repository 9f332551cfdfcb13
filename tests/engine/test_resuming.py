"""A resumed run ends as the uninterrupted one would, and a stale one is not resumed."""

import contextlib
import types

import keras
import numpy as np
import pytest

import tfseqgen as tsg
from tests.engine import cases
from tests.engine.test_checkpoint import Kill, Killed
from tests.engine.test_keras_contract import small_generator
from tests.tiny import flat_weights, tiny_model
from tfseqgen.callbacks import Checkpoint
from tfseqgen.engine.checkpoints.identity import Identity, identify_training
from tfseqgen.engine.checkpoints.snapshot import read_snapshot


@pytest.fixture(autouse=True)
def after_every_step(monkeypatch):
    monkeypatch.setattr(Checkpoint, "is_due", True)


def script(folder, callback, *, steps=99, epochs=4):
    keras.utils.set_random_seed(0)
    model, (texts, labels) = cases.classifier()
    model.compile(keras.optimizers.SGD(0.5), run_eagerly=True)
    opposite = texts, [1 - label for label in labels]
    hooks = [Kill(steps), Checkpoint(folder), callback()]
    settings = {"batch_size": 2, "validation_data": opposite, "verbose": 0}
    history = model.fit(texts, labels, epochs=epochs, callbacks=hooks, **settings).history
    return flat_weights(model), history


class HalveAtTheEnd(keras.callbacks.Callback):
    def on_train_end(self, logs=None):
        self.model.table.assign(self.model.table / 2)


@pytest.mark.parametrize(
    "callback",
    [
        lambda: keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True),
        lambda: keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2),
        lambda: keras.callbacks.ReduceLROnPlateau(patience=2),
        HalveAtTheEnd,
    ],
    ids=["early_stopping", "scheduler", "plateau", "own"],
)
def test_keras_callbacks_act_once_however_a_run_is_cut_or_repeated(callback, tmp_path):
    expected = script(tmp_path / "whole", callback)
    with pytest.raises(Killed):
        script(tmp_path / "cut", callback, steps=5)
    np.testing.assert_equal(script(tmp_path / "cut", callback), expected)
    np.testing.assert_equal(script(tmp_path / "cut", callback, steps=0), expected)


def tune(folder, *, steps, sources=("a",) * 5, seed=0, freeze=True, rate=0.01):
    keras.utils.set_random_seed(seed)
    model, _ = small_generator()
    model.backbone.embedding.trainable = not freeze
    trainer = tsg.Trainer(model, [tsg.objectives.Reinforce(tsg.rewards.Length(1))])
    trainer.compile(learning_rate=rate, run_eagerly=True)
    with contextlib.suppress(Killed):
        trainer.fit(sources, batch_size=1, callbacks=[Kill(steps), Checkpoint(folder)], verbose=0)
    return int(trainer.steps.numpy())


def test_weights_go_by_their_paths_and_frozen_ones_are_left_out(tmp_path):
    tune(tmp_path, steps=1)
    (path,) = tmp_path.iterdir()
    state = read_snapshot(path)
    kernel = "model/backbone/dense/kernel"
    assert {kernel, f"optimizer/means/{kernel}", "objectives/0/kl_shift"} < set(state["variables"])
    frozen = {"model/backbone/embedding/table", "reference/backbone/dense/kernel"}
    assert frozen < set(state["frozen"]) and frozen.isdisjoint(state["variables"])
    assert tune(tmp_path, steps=1) == 2


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"sources": ["a", "a", "b", "a", "a"]}, "the data"),
        ({"seed": 1}, "the frozen weights"),
        ({"rate": 0.02}, "the learning rate"),
    ],
)
def test_a_changed_run_starts_anew_and_says_why(change, reason, tmp_path):
    tune(tmp_path, steps=1)
    with pytest.warns(tsg.InputWarning, match=rf"\(changed: {reason}\); this one starts anew"):
        assert tune(tmp_path, steps=0, **change) == 0


def test_a_setting_that_changes_no_shape_starts_anew_too(tmp_path):
    def fit(dropout):
        model = tiny_model(dropout=dropout)
        model.compile(run_eagerly=True)
        model.fit(["a"], ["b"], callbacks=[Checkpoint(tmp_path)], verbose=0)

    fit(0.1)
    with pytest.warns(tsg.InputWarning, match=r"\(changed: the model's dropout\)"):
        fit(0.3)


def test_another_reference_starts_anew_and_leaves_the_other_run(tmp_path):
    tune(tmp_path, steps=2, freeze=False)
    with pytest.warns(tsg.InputWarning, match="changed: the reference or a reward model"):
        assert tune(tmp_path, steps=1, seed=1, freeze=False) == 1
    assert tune(tmp_path, steps=0, freeze=False) == 2


def by_length(target):
    return lambda samples: [-abs(len(text) - target) for text in samples.outputs]


def by_vowels(samples):
    return [text.count("a") for text in samples.outputs]


class Weighted:
    def __init__(self, factor):
        self.factor = factor

    def __call__(self, samples):
        return [self.factor * len(text) for text in samples.outputs]


def training_of(reward=None, optimizer=None, **settings):
    """Return the part of a new trainer's identity that says how it trains."""
    objective = tsg.objectives.Reinforce(reward or by_length(1), **settings)
    trainer = tsg.Trainer(small_generator()[0], [objective])
    trainer.compile(optimizer or keras.optimizers.SGD(0.1))
    return Identity({}, {}, identify_training(types.SimpleNamespace(model=trainer, limits=[])))


def summed(reward, weight=1):
    return {"reward": tsg.rewards.WeightedSum([(reward, weight)])}


@pytest.mark.parametrize(
    ("first", "second", "change"),
    [
        ({}, {"optimizer": keras.optimizers.SGD(0.2)}, "the learning rate"),
        ({}, {"optimizer": keras.optimizers.Adam(0.1)}, "the optimizer"),
        ({}, {"optimizer": keras.optimizers.SGD(0.1, clipnorm=1)}, "the optimizer"),
        ({}, {"num_samples": 3}, "Reinforce's num_samples"),
        ({}, {"reward": by_vowels}, "Reinforce's reward"),
        ({}, {"reward": by_length(2)}, "Reinforce's reward"),
        (
            {"reward": lambda s: [1] * len(s)},
            {"reward": lambda s: [2] * len(s)},
            "Reinforce's reward",
        ),
        ({"reward": Weighted(1)}, {"reward": Weighted(2)}, "Reinforce's reward"),
        (summed(by_length(1)), summed(by_length(2)), "Reinforce's reward"),
        (summed(tsg.rewards.Length(1)), summed(tsg.rewards.Length(2)), "Reinforce's reward"),
    ],
)
def test_a_change_in_the_training_is_named(first, second, change):
    before = training_of(**first)
    assert before.differences(training_of(**first)) == []
    assert before.differences(training_of(**second)) == [change]


def test_a_reward_that_counts_its_calls_stays_the_same_reward():
    calls, seen = 0, []

    def reward(samples):
        nonlocal calls
        calls += 1
        seen.append(samples)

    before = training_of(reward)
    reward(None)
    assert before.differences(training_of(reward)) == []
