import keras
import numpy as np
import pytest

import tfseqgen as tsg
from tests.tiny import flat_weights, tiny_model
from tfseqgen.objectives import MaximumLikelihood, Reinforce

SOURCES, TARGETS = ["a", "b b", "never seen"] * 4, ["b", "a", "Odd one"] * 4


class Switchable:
    def __call__(self, samples):
        return self.function(samples)


@pytest.fixture(scope="module")
def tuning():
    reward = Switchable()
    objectives = [Reinforce(reward, baseline="greedy"), MaximumLikelihood(weight=0.01)]
    trainer = tsg.Trainer(tiny_model(), objectives, seed=0)
    trainer.compile(learning_rate=0.02)
    return trainer, reward


def test_the_model_itself_learns_what_is_rewarded(tuning):
    trainer, reward = tuning
    reward.function = lambda samples: [text.count("b") for text in samples.outputs]
    reference = [weight.numpy() for weight in trainer.objectives[0].reference.weights]
    logs = trainer.fit(SOURCES, TARGETS, epochs=40, verbose=0).history
    assert trainer.model.generate(["a"]) == ["b b b"]
    assert sorted(logs) == ["entropy", "kl", "length", "loss", "nll", "reward"]
    assert logs["reward"][-1] > 2.5 > logs["reward"][0]
    assert logs["kl"][-1] > 1 > logs["entropy"][-1]
    assert 2.5 < logs["length"][-1] <= 3
    for before, after in zip(reference, trainer.objectives[0].reference.weights, strict=True):
        np.testing.assert_array_equal(before, after)


def test_a_reward_gets_the_users_own_texts_in_step(tuning):
    trainer, reward = tuning
    seen = []
    reward.function = lambda samples: seen.append(samples) or [0] * len(samples)
    assert trainer.evaluate(SOURCES, TARGETS) == trainer.evaluate(SOURCES, TARGETS)
    assert len(seen[0].outputs) == 4 * len(SOURCES)
    pairs = set(zip(seen[0].sources, seen[0].references, strict=True))
    assert pairs == set(zip(SOURCES, TARGETS, strict=True))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda samples: {}["mine"], KeyError, "mine"),
        (lambda samples: [np.nan] * len(samples), tsg.InputError, "returned nan"),
        (lambda samples: [1e300] * len(samples), tsg.InputError, "must be finite"),
        (lambda samples: [1.0], tsg.InputError, "1 values for 48 samples"),
        (lambda samples: None, tsg.InputError, "must return numbers"),
    ],
)
def test_a_bad_reward_raises_and_leaves_the_weights(tuning, function, error, message):
    trainer, reward = tuning
    reward.function = function
    before, steps = flat_weights(trainer), int(trainer.optimizer.iterations)
    with pytest.raises(error, match=message):
        trainer.fit(SOURCES, TARGETS, verbose=0)
    np.testing.assert_array_equal(flat_weights(trainer), before)
    assert int(trainer.optimizer.iterations) == steps


@pytest.mark.parametrize("data", [(SOURCES, TARGETS), (SOURCES,)], ids=["pairs", "prompts"])
def test_a_run_that_diverges_raises_and_leaves_the_model_as_it_was(data):
    model = tiny_model()
    trainer, before = tsg.Trainer(model, [Reinforce(tsg.rewards.Length())]), flat_weights(model)
    trainer.compile(keras.optimizers.Adam(1e3), run_eagerly=True)
    silent = tsg.callbacks.Alarms(ignore=("one_output", "nothing", "copy", "runaway"))
    with pytest.raises(tsg.InputError, match="diverged"):
        trainer.fit(*data, callbacks=[silent], verbose=0)
    np.testing.assert_array_equal(flat_weights(model), before)


def test_a_model_that_was_as_far_from_the_targets_before_has_not_diverged():
    model = tiny_model()
    model.output_bias.assign(np.eye(6)[4] * 200)
    trainer, before = tsg.Trainer(model, [MaximumLikelihood()]), flat_weights(model)
    trainer.compile(run_eagerly=True)
    trainer.fit(["b"], ["b b"], verbose=0)
    assert (flat_weights(model) != before).any()


def test_missing_targets_are_refused_before_training():
    trainer = tsg.Trainer(tiny_model(), [Reinforce(tsg.rewards.Bleu())])
    trainer.compile()
    with pytest.raises(tsg.InputError, match="needs targets"):
        trainer.fit(SOURCES)


def test_a_saved_trainer_goes_on_exactly(tmp_path):
    reward = tsg.rewards.WeightedSum([(tsg.rewards.Length(2), 1), (tsg.rewards.Chrf(), 0.5)])
    objectives = [Reinforce(reward, baseline="moving_average", kl_weight=0.1)]
    trainer = tsg.Trainer(tiny_model(tsg.models.LanguageModel), objectives)
    trainer.compile()
    trainer.fit(SOURCES, epochs=3, verbose=0)
    trainer.save(tmp_path / "trainer.keras")
    loaded = keras.saving.load_model(tmp_path / "trainer.keras")
    for each in (trainer, loaded):
        each.fit(SOURCES, epochs=2, shuffle=False, verbose=0)
    np.testing.assert_array_equal(flat_weights(loaded), flat_weights(trainer))


def test_a_rewards_code_is_never_saved(tmp_path):
    tsg.Trainer(tiny_model(), [Reinforce(lambda samples: [1])]).save(tmp_path / "trainer.keras")
    without = (
        keras.saving.load_model(tmp_path / "trainer.keras").objectives[0].python_reward.function
    )
    with pytest.raises(tsg.InputError, match="custom_objects"):
        without(None)
    given = keras.saving.load_model(tmp_path / "trainer.keras", custom_objects={"<lambda>": len})
    assert given.objectives[0].python_reward.function is len


def test_logs_of_the_same_name_are_numbered():
    trainer = tsg.Trainer(tiny_model(), [MaximumLikelihood(), MaximumLikelihood()])
    assert [metric.name for metric in trainer.metrics] == ["nll", "nll_2"]
