"""Each estimator against its exact gradient, on a space of seven outputs."""

import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.objectives.enumeration import (
    SOURCE,
    Scored,
    attach,
    condition_for,
    gradient,
    ids_of,
    log_probs_of,
    mean_over_pairs,
    rollout_of,
)
from tests.objectives.test_reinforce import REWARDS, reward
from tests.pretrained import checkpoints
from tests.tiny import flat_weights, tiny_model
from tfseqgen.objectives import GRPO, PPO, Reinforce
from tfseqgen.objectives.policy.losses import (
    clipped_loss,
    generalized_advantages,
    group_advantages,
)

BATCH = {"source_ids": SOURCE}
KINDS = [tsg.models.Seq2Seq, tsg.models.LanguageModel]


def moved_from_its_reference(kind, objective):
    settings = {} if kind is tsg.models.Seq2Seq else {"conditional": True}
    model = tiny_model(kind, max_length=2, **settings)
    attach(objective, model)
    model.output_bias.assign(tf.random.normal([6]))
    return model


@pytest.mark.parametrize("kind", KINDS)
def test_grpo_follows_the_reward_and_the_kl_at_each_state_that_it_visits(kind):
    objective = GRPO(reward, num_samples=2, kl_weight=0.7)
    model = moved_from_its_reference(kind, objective)
    ids, chances = ids_of(model), np.exp(log_probs_of(model))

    def exact_loss():
        ours, theirs = (
            tf.nn.log_softmax(each.logits(condition_for(ids), ids, allow_unknown=False))
            for each in (model, objective.reference)
        )
        kl = tf.reduce_sum(tf.exp(ours) * (ours - theirs), axis=2) * tf.cast(ids > 0, tf.float32)
        expected_reward = tf.reduce_sum(tf.exp(log_probs_of(model)) * REWARDS)
        return -expected_reward / 2 + 0.7 * tf.reduce_sum(chances[:, None] * kl)  # (G - 1) / G

    def mean_loss():
        scored = Scored(model, 1.0)

        def loss_of(drawn):
            rollout = rollout_of(objective, model, BATCH, tf.gather(ids, drawn), REWARDS[drawn])
            prepared = {"rollout": dataclasses.replace(rollout, reference=scored_by_reference)}
            return objective.loss(scored, prepared, training=False)

        return mean_over_pairs(chances, loss_of)

    scored_by_reference = Scored(objective.reference, 1.0)
    np.testing.assert_allclose(gradient(model, mean_loss), gradient(model, exact_loss), atol=2e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_ppo_with_a_lambda_of_one_is_unbiased_whatever_its_values(kind):
    objective = PPO(reward, num_samples=1, kl_weight=0.7, gae_lambda=1, whiten=False)
    model = moved_from_its_reference(kind, objective)
    objective.value_head.direction.assign(tf.random.normal([8]))
    ids, chances = ids_of(model), np.exp(log_probs_of(model))
    reference = log_probs_of(objective.reference)

    def exact_loss():
        log_p = log_probs_of(model)
        return -tf.reduce_sum(tf.exp(log_p) * (REWARDS - 0.7 * (log_p - reference)))

    def mean_loss():
        rollouts = (
            rollout_of(objective, model, BATCH, ids[x, None], REWARDS[x, None]) for x in range(7)
        )
        rollouts = [dataclasses.replace(x, recorded=objective.record(model, x)) for x in rollouts]
        losses = [objective.loss(model, {"rollout": x}, training=False) for x in rollouts]
        return tf.reduce_sum(chances * tf.stack(losses))

    np.testing.assert_allclose(gradient(model, mean_loss), gradient(model, exact_loss), atol=2e-5)


def test_the_formulas():
    ratios = tf.constant([0.5, 1.5, 0.5, 1.5])
    np.testing.assert_allclose(clipped_loss(ratios, [1, 1, -1, -1], 0.2), [-0.5, -1.2, 0.8, 1.5])
    found = generalized_advantages(tf.constant([[0.0, 1, 0]]), tf.constant([[0.2, 0.6, 0]]), 0.5)
    np.testing.assert_allclose(found, [[0.4 + 0.5 * 0.4, 0.4, 0]], rtol=1e-6)
    found = group_advantages(tf.constant([[1.0, 2, 3], [0.1, 0.1, 0.1]]), scaled=True)
    np.testing.assert_allclose(found, [[-1, 0, 1], [0, 0, 0]], rtol=1e-3)


@pytest.mark.parametrize("kind", [GRPO, PPO])
def test_several_updates_share_a_rollout_learn_and_are_saved(kind, tmp_path):
    model, calls = tiny_model(max_length=2), []
    objective = kind(lambda samples: calls.append(1) or reward(samples), updates=3)
    trainer = tsg.Trainer(model, [objective])
    trainer.compile(learning_rate=0.03, micro_batches=2)
    trainer.fit(["a"] * 160, batch_size=8, verbose=0)
    assert len(calls) == 20 * 2 and trainer.optimizer.iterations.numpy() == 20 * 3
    assert np.exp(log_probs_of(model))[REWARDS.argmax()] > 0.8
    trainer.save(tmp_path / "trainer.keras")
    loaded = tsg.models.load(tmp_path / "trainer.keras")
    assert loaded.objectives[0].updates == 3
    assert np.array_equal(flat_weights(loaded), flat_weights(trainer))


def test_later_updates_are_clipped_against_the_policy_that_drew_the_samples():
    def moved(clip):
        keras.utils.set_random_seed(0)
        model = tiny_model(max_length=2)
        before = log_probs_of(model)
        trainer = tsg.Trainer(model, [GRPO(reward, num_samples=16, updates=10, clip=clip)])
        trainer.compile(keras.optimizers.SGD(0.05), run_eagerly=True)
        trainer.train_on_batch(["a"])
        return np.abs(log_probs_of(model) - before).max()

    assert moved(0.05) < moved(100) / 2


def test_equal_rewards_teach_grpo_nothing_and_it_says_so():
    model = tiny_model()
    before, trainer = (
        flat_weights(model),
        tsg.Trainer(model, [GRPO(lambda x: [0.1] * len(x), kl_weight=0)]),
    )
    trainer.compile("adam", run_eagerly=True)
    with pytest.warns(tsg.callbacks.TrainingWarning, match="64 groups in a row"):
        trainer.fit(["a"] * 64, batch_size=32, verbose=0)
    assert np.array_equal(flat_weights(model), before)


def test_mistakes_are_refused():
    with pytest.raises(tsg.InputError, match="num_samples"):
        GRPO(reward, num_samples=1)
    with pytest.raises(tsg.InputError, match="reward must be a function"):
        Reinforce(None)
    with pytest.raises(tsg.InputError, match="same number of updates"):
        tsg.Trainer(tiny_model(), [PPO(reward), Reinforce(reward)])
    with pytest.raises(tsg.InputError, match="cannot be 0"):
        GRPO(reward, kl_weight=0, kl_target=1)
    with pytest.raises(tsg.InputError, match="`baseline` does not apply"):
        tsg.recipes.tune(tiny_model(), ["a"], reward="length", algorithm="ppo", baseline="none")


def test_ppo_runs_on_lora_adapters_with_a_classifier_of_another_tokenizer():
    model = checkpoints.load("gpt2", lora_rank=2, max_length=4)
    before, classifier = flat_weights(model), checkpoints.FOLDER / "distilbert"
    label = tsg.models.TextClassifier.from_pretrained(classifier).classes[0]
    trainer = tsg.Trainer(model, [PPO(tsg.rewards.Classifier(classifier, label), updates=2)])
    trainer.compile(run_eagerly=True)
    logs = trainer.train_on_batch(checkpoints.SOURCES, return_dict=True)
    assert 0 < logs["reward"] < 1 and logs["value_loss"] > 0
    assert not np.array_equal(flat_weights(model), before)
