"""A decoder-only model on prompts and their completions."""

import keras
import numpy as np
import pytest

import tfseqgen as tsg
from tests.tiny import all_texts, flat_weights, tiny_model
from tfseqgen import objectives
from tfseqgen.models import LanguageModel

PROMPTS, COMPLETIONS = ["a", "b", "a b", "b b a"], ["b b", "a", "b a", "a a"]


def test_it_learns_completions_and_keeps_to_them_once_saved(tmp_path):
    model = tiny_model(LanguageModel, width=16, dropout=0.0, max_length=4, conditional=True)
    model.compile(learning_rate=0.03)
    model.fit(PROMPTS, COMPLETIONS, epochs=80, verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    found = [best for [best] in loaded.generate_scored([*PROMPTS, ""])]
    assert [each.text for each in found] == [*COMPLETIONS, ""]
    expected = model.log_prob(PROMPTS, COMPLETIONS)
    np.testing.assert_allclose([each.log_prob for each in found[:4]], expected, atol=1e-5)
    texts = all_texts("abx", 4)
    assert np.exp(model.log_prob(["a b"] * len(texts), texts)).sum() == pytest.approx(1, abs=1e-5)
    for mistake in (model.log_prob, model.fit):
        with pytest.raises(tsg.InputError, match=r"completions|targets"):
            mistake(PROMPTS)


def test_it_takes_every_objective_for_pairs_and_a_reward_sees_the_prompts():
    model, seen = tiny_model(LanguageModel, conditional=True, dropout=0.0), []
    judge = tsg.models.Discriminator.from_generator(model)
    goals = [
        objectives.MaximumLikelihood(),
        objectives.Denoising(),
        objectives.DirectPreference(),
        objectives.Reinforce(lambda samples: seen.append(samples) or range(len(samples))),
        objectives.Adversarial(judge, warm_up=0),
    ]
    trainer, before = tsg.Trainer(model, goals), flat_weights(model)
    trainer.compile(run_eagerly=True)
    choices = [tsg.ratings.Choice(*pair, "b") for pair in zip(PROMPTS, COMPLETIONS, strict=True)]
    logs = trainer.fit(choices, verbose=0).history
    assert judge.is_conditional and set(seen[0].sources) == set(PROMPTS)
    assert np.isfinite([*logs.values()]).all() and (flat_weights(model) != before).mean() > 0.7


def test_a_model_of_plain_texts_refuses_pairs_and_stays_as_it_is():
    model = tiny_model(LanguageModel)
    trainer = tsg.Trainer(model, [objectives.Reinforce(tsg.rewards.Length())])
    for learner in (model, trainer):
        learner.compile()
        with pytest.raises(tsg.InputError, match="conditional=True"):
            learner.fit(PROMPTS, COMPLETIONS, verbose=0)
    assert not model.is_conditional
