"""The estimator against the exact gradient, on a space of seven outputs."""

import dataclasses
import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.objectives.enumeration import (
    SOURCE,
    TEXTS,
    Scored,
    attach,
    condition_for,
    gradient,
    ids_of,
    log_probs_of,
    mean_over_pairs,
    rollout_of,
)
from tests.tiny import flat_weights, tiny_model
from tfseqgen.objectives import MaximumLikelihood, Reinforce
from tfseqgen.objectives.policy.losses import position_advantages, reinforce_loss

REWARDS = np.array([0.3, -1.0, 2.0, 0.5, 1.5, -0.2, 0.9], np.float32)


def reward(samples):
    return [REWARDS[TEXTS.index(text)] for text in samples.outputs]


@pytest.mark.parametrize("baseline", ["none", "moving_average", "greedy", "leave_one_out"])
def test_the_estimators_mean_is_the_exact_gradient(baseline):
    model = tiny_model(max_length=2)
    settings = {"kl_weight": 0.7, "entropy_weight": 0.4, "temperature": 1.3}
    objective = Reinforce(reward, num_samples=2, baseline=baseline, **settings)
    attach(objective, model)
    objective.average.assign([3.0, 2.0])
    model.output_bias.assign(tf.random.normal([6]))  # Away from the reference.
    ids, reference = ids_of(model), log_probs_of(objective.reference, 1.3)
    chances = np.exp(log_probs_of(model, 1.3))
    assert chances.sum() == pytest.approx(1, abs=1e-5)

    def exact_loss():
        log_p = log_probs_of(model, 1.3)
        return -tf.reduce_sum(tf.exp(log_p) * (REWARDS - 0.4 * log_p - 0.7 * (log_p - reference)))

    def mean_loss():
        scored, batch = Scored(model, 1.3), {"source_ids": SOURCE}

        def loss_of(drawn):
            rollout = rollout_of(objective, model, batch, tf.gather(ids, drawn), REWARDS[drawn])
            prepared = {"rollout": dataclasses.replace(rollout, reference=scored_by_reference)}
            if baseline == "greedy":
                prepared["greedy"] = rollout_of(objective, model, batch, ids[:1], [0.8], "greedy")
            return objective.loss(scored, prepared, training=False)

        return mean_over_pairs(chances, loss_of)

    scored_by_reference = Scored(objective.reference, 1.3)
    np.testing.assert_allclose(gradient(model, mean_loss), gradient(model, exact_loss), atol=2e-5)


def test_samples_come_from_the_distribution_that_scores_them():
    model, seen = tiny_model(max_length=2, dropout=0.5), []
    objective = Reinforce(lambda s: seen.append(s) or reward(s), num_samples=8000, temperature=0.6)
    trainer = tsg.Trainer(model, [objective])
    trainer.compile(run_eagerly=True)
    trainer.test_on_batch(["a"])
    shares = [seen[0].outputs.count(text) / 8000 for text in TEXTS]
    np.testing.assert_allclose(shares, np.exp(log_probs_of(model, 0.6)), atol=0.02)


@pytest.mark.parametrize("baseline", ["leave_one_out", "greedy"])
def test_a_constant_reward_gives_a_zero_gradient(baseline):
    model = tiny_model()
    objective = Reinforce(
        lambda samples: [0.1] * len(samples), num_samples=3, baseline=baseline, kl_weight=0
    )
    trainer, before = tsg.Trainer(model, [objective]), flat_weights(model)
    trainer.compile(keras.optimizers.SGD(1e6), run_eagerly=True)
    trainer.train_on_batch(["a"])
    np.testing.assert_array_equal(flat_weights(model), before)


def test_the_moving_average_follows_earlier_batches():
    objective = Reinforce(reward, baseline="moving_average")
    values = [
        x - objective._moving_average(tf.constant([x]), [True], True)
        for x in (2.0, 5.0, np.nan, 0.0)
    ]
    np.testing.assert_allclose(np.ravel(values), [2, 3, np.nan, -(0.9 * 2 + 5) / 1.9], rtol=1e-6)


def test_a_reward_of_one_on_the_data_is_maximum_likelihood():
    model = tiny_model(max_length=2)
    ids = ids_of(model)
    batch = {"source_ids": tf.tile(SOURCE, [len(ids), 1]), "target_ids": ids}

    def weighted():
        log_probs = model.token_log_probs(condition_for(ids), ids)
        mask = tf.cast(ids > 0, tf.float32)
        return tsg.losses.reinforce_loss(log_probs, mask, mask, lambda returns: returns, discount=0)

    likelihood = gradient(model, lambda: MaximumLikelihood().loss(model, batch, training=False))
    np.testing.assert_allclose(likelihood, gradient(model, weighted), atol=1e-6)


@pytest.mark.parametrize(
    ("discount", "advantages"),
    [(0.5, [[1.5, 2], [0, 0], [-1.5, -2]]), (0.0, [[0, 2], [1.5, 0], [-1.5, -2]])],
)
def test_a_token_is_measured_against_the_other_rows(discount, advantages):
    rewards, mask = tf.constant([[1.0, 4], [2, 0], [0, 2]]), tf.constant([[1.0, 1], [1, 0], [1, 1]])
    log_probs = tf.Variable(tf.zeros([3, 2]))
    with tf.GradientTape() as tape:
        baseline = functools.partial(position_advantages, mask=mask)
        loss = reinforce_loss(log_probs, rewards, mask, baseline, discount=discount)
    np.testing.assert_allclose(-3 * tape.gradient(loss, log_probs), advantages)
