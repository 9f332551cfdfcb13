import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.engine.cases import PAIRS
from tests.tiny import flat_weights, tiny_model
from tfseqgen import objectives


class Watcher(objectives.RolloutObjective):
    needs_reference = True

    def loss(self, model, prepared, *, training):
        self.seen = prepared["rollout"]
        self.log_probs = self.seen.log_probs.numpy()  # Before the step moves the weights.
        return -tf.reduce_mean(self.seen.log_probs_under(model) * self.seen.rewards)


def test_a_rollout_has_each_tokens_mask_log_probabilities_and_reward():
    model = tiny_model(dropout=0.5)
    watcher = Watcher(lambda s: [len(x) + 1 for x in s.outputs], num_samples=3, temperature=0.7)
    trainer = tsg.Trainer(model, [watcher])
    model.output_bias.assign(np.arange(6.0) / 4)
    drew = model.frozen_copy()
    trainer.compile(run_eagerly=True)
    trainer.fit(["a b"], verbose=0)

    rollout, source = watcher.seen, tf.constant([[4, 5, 2]])
    ids = rollout.ids.numpy()
    np.testing.assert_array_equal(rollout.mask, ids > 0)
    for found, scorer in [
        (watcher.log_probs, drew),
        (rollout.reference_log_probs, trainer.reference),
    ]:
        expected = scorer.token_log_probs(source, ids, temperature=0.7, allow_unknown=False)
        np.testing.assert_allclose(found, expected, atol=1e-6)
    rewards = np.zeros(ids.shape)
    texts = model.target_tokenizer.decode(ids)
    rewards[range(3), (ids > 0).sum(axis=1) - 1] = [len(text) + 1 for text in texts]
    np.testing.assert_array_equal(rollout.rewards, rewards)
    np.testing.assert_array_equal(rollout.by_prompt(rollout.rewards), [rewards.sum(axis=1)])


def test_the_trainer_makes_one_reference_and_only_if_it_is_needed():
    both = [objectives.Reinforce(tsg.rewards.Length()), objectives.DirectPreference()]
    trainer = tsg.Trainer(tiny_model(), both)
    assert both[0].reference is both[1].reference is trainer.reference is not None
    assert tsg.Trainer(tiny_model(), [objectives.MaximumLikelihood()]).reference is None


def test_a_subclass_that_changes_the_batch_in_prepare_samples_from_the_changed_one():
    class Shouting(objectives.Reinforce):
        def prepare(self, model, batch, key, *, training):
            loud = {**batch, "source": tf.strings.upper(batch["source"])}
            return super().prepare(model, loud, key, training=training)

    seen = []
    trainer = tsg.Trainer(tiny_model(), [Shouting(lambda s: seen.append(s) or [0] * len(s))])
    trainer.compile(run_eagerly=True)
    trainer.fit(["a"], verbose=0)
    assert [samples.sources for samples in seen] == [["A"] * 4]


@pytest.mark.parametrize(
    ("attributes", "examples", "message"),
    [
        (
            {"takes": (tsg.text.Preferences,)},
            tsg.text.Pairs(*PAIRS),
            "list of ratings.*given pairs",
        ),
        ({"takes": (tsg.text.Pairs,)}, tsg.text.Prompts(["a"]), "needs targets"),
        ({"needs_targets": True}, ["a"], "needs targets"),
        ({"needs_choices": True}, tsg.text.Pairs(*PAIRS), "list of ratings"),
    ],
)
def test_an_objective_says_which_examples_it_takes(attributes, examples, message):
    trainer = tsg.Trainer(tiny_model(), [type("Own", (objectives.Objective,), attributes)()])
    trainer.compile()
    with pytest.raises(tsg.InputError, match=message):
        trainer.fit(examples)


def test_a_discriminator_is_pretrained_by_its_own_fit():
    judge = tsg.models.Discriminator.from_generator(tiny_model(tsg.models.LanguageModel))
    judge.compile(keras.optimizers.Adam(0.05))
    before = flat_weights(judge)
    with pytest.raises(tsg.InputError, match="in a Trainer"):
        judge.fit(["a"])
    assert (flat_weights(judge) == before).all()
    judge.fit([tsg.ratings.Choice("", "a b", "b b")], epochs=20, verbose=0)
    real, generated = judge.score(["a b", "b b"])
    assert real > 0 > generated
