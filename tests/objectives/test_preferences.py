import io
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.tiny import all_texts, flat_weights, tiny_model
from tfseqgen.models import LanguageModel, RewardModel
from tfseqgen.objectives import DirectPreference, Reinforce
from tfseqgen.ops.graphs import eagerly
from tfseqgen.ratings import Choice, Scored

TEXTS = all_texts("ab", 3)
SCORES = [Scored(p, text, text.count("a")) for p in TEXTS for text in TEXTS] * 2
CHOICES = [Choice(x.prompt, f"{x.completion[:3]} a", f"{x.completion[:3]} b") for x in SCORES]


def test_a_reward_model_learns_and_leads_a_model_to_the_kl_target(tmp_path):
    model = tiny_model(dropout=0.0)
    taste = RewardModel.from_generator(model)
    np.testing.assert_array_equal(flat_weights(taste.backbone), flat_weights(model.backbone))
    taste.compile(learning_rate=0.02)
    taste.fit(SCORES + CHOICES, epochs=2, verbose=0)
    assert taste.held_out_agreement.value > 0.9
    assert taste.agreement(CHOICES).value > 0.95

    # The same graph, on ratings that hold no taste.
    learned, agreement = taste.get_weights(), taste.held_out_agreement
    generator = np.random.default_rng(0)
    noise = [Scored(x.prompt, x.completion, generator.random()) for x in SCORES]
    with pytest.warns(tsg.InputWarning, match="no sign of having learned"):
        taste.fit(noise, epochs=1, verbose=0)
    taste.set_weights(learned)
    taste.held_out_agreement = agreement

    trainer = tsg.Trainer(model, [Reinforce(taste, kl_target=0.5, num_samples=64)])
    trainer.compile(learning_rate=0.02)
    logs = trainer.fit(["a"] * 20, batch_size=1, epochs=6, verbose=0).history
    assert logs["reward"][-1] > logs["reward"][0] + 0.1
    assert logs["kl"][-1] == pytest.approx(0.5, abs=0.15)
    trainer.save(tmp_path / "trainer.keras")
    (loaded,) = tsg.models.load(tmp_path / "trainer.keras").objectives
    assert loaded.kl_shift == trainer.objectives[0].kl_shift
    assert loaded.reward_models[0].held_out_agreement == taste.held_out_agreement
    np.testing.assert_array_equal(flat_weights(loaded.reward_models[0]), flat_weights(taste))


def test_only_the_order_of_scores_counts():
    taste = RewardModel.from_generator(tiny_model(LanguageModel))
    for scores in ([1, 2, 2, 5], [-1e9, 0.1, 0.1, 0.2]):
        ranks = taste.read_examples([Scored("", "a", score) for score in scores]).targets
        assert list(ranks) == [0, 0.5, 0.5, 1]
    taste.compile()
    with pytest.raises(tsg.InputError, match="every score is 3"):
        taste.fit([{"prompt": "", "completion": text, "score": 3} for text in TEXTS])


def test_dpo_has_the_published_loss_and_learns():
    model = tiny_model(dropout=0.3)
    objective = DirectPreference(beta=0.3)
    trainer = tsg.Trainer(model, [objective], likelihood_weight=0)
    trainer.compile(learning_rate=0.02)
    logs = trainer.fit(CHOICES, epochs=3, validation_data=CHOICES[:1], verbose=0).history
    assert DirectPreference.agreement_of(model, objective.reference, CHOICES).value > 0.95
    sides = [CHOICES[0].prompt] * 2, [CHOICES[0].chosen, CHOICES[0].rejected]
    chosen, rejected = model.log_prob(*sides) - objective.reference.log_prob(*sides)
    expected = -tf.math.log_sigmoid(0.3 * (chosen - rejected))
    assert logs["val_loss"][-1] == pytest.approx(float(expected), abs=1e-4)
    with pytest.raises(tsg.InputError, match="for scores, fit a RewardModel"):
        trainer.fit(SCORES)
    with pytest.raises(tsg.InputError, match="needs a list of ratings"):
        trainer.fit(["a"], ["b"])


def test_a_person_can_end_fit_and_keep_the_earlier_steps(monkeypatch):
    model = tiny_model(LanguageModel, words=list("abcdefgh"))
    trainer = tsg.Trainer(model, [Reinforce(tsg.rewards.Person())])
    trainer.compile()
    monkeypatch.setattr(sys, "stdin", io.StringIO("1\n5\n2\n4\nq\n"))
    weights = [flat_weights(model)]
    watch = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: weights.append(flat_weights(model))
    )
    trainer.fit(["a"] * 50, batch_size=1, callbacks=[watch], verbose=0)
    assert len(weights) < 6
    assert (weights[1] != weights[0]).any()
    assert (weights[-1] == weights[-2]).all()


def test_pairs_that_differ_only_in_what_the_model_drops_are_counted_or_refused():
    model = tsg.models.Seq2Seq(tsg.text.WordTokenizer(["a", "b"], lowercase=True), width=8)
    trainer = tsg.Trainer(model, [tsg.objectives.DirectPreference()])
    trainer.compile(run_eagerly=True)
    lost, good = tsg.ratings.Choice("a", "b a", "b A"), tsg.ratings.Choice("a", "a", "b")
    with pytest.warns(tsg.InputWarning, match="in 1 of 3 pairs"):
        trainer.fit([good, lost, good], verbose=0)
    with pytest.raises(tsg.InputError, match="in 2 of 3 pairs"):
        trainer.fit([lost, lost, good], verbose=0)


@pytest.mark.filterwarnings("ignore::tfseqgen.InputWarning")
def test_dpo_on_few_pairs_reports_the_chosen_replies_and_no_score_from_nothing():
    choices = [tsg.ratings.Choice("a", "a", "b"), tsg.ratings.Choice("b", "a b", "b b")]
    with eagerly():
        result = tsg.recipes.tune(tiny_model(), ["a"], ratings=choices, dpo=True, verbose=0)
    expected = np.exp(-result.model.log_prob(["a", "b"], ["a", "a b"]).sum() / 5)
    assert result.values()["after"]["perplexity"] == pytest.approx(expected)
    assert result.agreement is None and "Agreement" not in str(result)
