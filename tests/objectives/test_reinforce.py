"""The estimator against the exact gradient, on a space of seven outputs."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.tiny import all_texts, tiny_model
from tfseqgen.objectives import MaximumLikelihood, Reinforce
from tfseqgen.ops.rows import take_rows
from tfseqgen.text.batching import terminate

TEXTS = all_texts("ab", 2)
REWARDS = np.array([0.3, -1.0, 2.0, 0.5, 1.5, -0.2, 0.9], np.float32)
SOURCE = tf.constant([[4, 2]])


def reward(samples):
    return [REWARDS[TEXTS.index(text)] for text in samples.outputs]


def ids_of(model):
    return terminate(model.target_tokenizer.encode_tensor(tf.constant(TEXTS)), 2).to_tensor()


def log_probs_of(model, temperature=1.0):
    log_probs = model.token_log_probs(
        SOURCE, ids_of(model), temperature=temperature, allow_unknown=False
    )
    return tf.reduce_sum(log_probs, axis=1)


class Remembered:
    """Answers for a model from one pass over all outputs, which spares a pass for each draw."""

    def __init__(self, scored, drawn):
        self.log_probs = take_rows(scored, drawn)

    def token_log_probs(self, source_ids, target_ids, **settings):
        assert settings == {"temperature": 1.3, "allow_unknown": False}
        return self.log_probs


def gradient(model, function):
    with tf.GradientTape() as tape:
        value = function()
    parts = tape.gradient(value, model.trainable_weights)
    return np.concatenate([tf.convert_to_tensor(part).numpy().ravel() for part in parts])


@pytest.mark.parametrize("baseline", ["none", "moving_average", "greedy", "leave_one_out"])
def test_the_estimators_mean_is_the_exact_gradient(baseline):
    model = tiny_model(max_length=2)
    settings = {"kl_weight": 0.7, "entropy_weight": 0.4, "temperature": 1.3}
    objective = Reinforce(reward, num_samples=2, baseline=baseline, **settings)
    objective.attach(model)
    objective.average.assign([3.0, 2.0])
    model.output_bias.assign(tf.random.normal([6]))  # Away from the reference.
    ids, reference = ids_of(model), log_probs_of(objective.reference, 1.3)
    chances = np.exp(log_probs_of(model, 1.3))
    assert chances.sum() == pytest.approx(1, abs=1e-5)

    def exact_loss():
        log_p = log_probs_of(model, 1.3)
        return -tf.reduce_sum(tf.exp(log_p) * (REWARDS - 0.4 * log_p - 0.7 * (log_p - reference)))

    def loss_of(drawn, scored):
        prepared = {
            "source_ids": SOURCE,
            "sample_ids": tf.gather(ids, drawn),
            "rewards": tf.gather(REWARDS, [drawn]),
            "greedy_rewards": tf.constant([[0.8]]),
            "reference_log_probs": tf.gather(reference, [drawn]),
        }
        return objective.loss(Remembered(scored, drawn), prepared, training=False)

    def mean_loss():
        scored = model.token_log_probs(SOURCE, ids, temperature=1.3, allow_unknown=False)
        draws = map(list, itertools.combinations_with_replacement(range(len(TEXTS)), 2))
        return sum(len(set(x)) * chances[x].prod() * loss_of(x, scored) for x in draws)

    np.testing.assert_allclose(gradient(model, mean_loss), gradient(model, exact_loss), atol=2e-5)


def test_samples_come_from_the_distribution_that_scores_them():
    model, seen = tiny_model(max_length=2, dropout=0.5), []
    objective = Reinforce(lambda s: seen.append(s) or reward(s), num_samples=8000, temperature=0.6)
    objective.attach(model)
    batch = {"source": tf.constant(["a"]), "source_ids": SOURCE}
    objective.prepare(model, batch, tf.constant(1, tf.int64), training=True)
    shares = [seen[0].outputs.count(text) / 8000 for text in TEXTS]
    np.testing.assert_allclose(shares, np.exp(log_probs_of(model, 0.6)), atol=0.02)


@pytest.mark.parametrize("baseline", ["leave_one_out", "greedy"])
def test_a_constant_reward_gives_a_zero_gradient(baseline):
    model = tiny_model()
    objective = Reinforce(lambda samples: [0.1] * len(samples), num_samples=3, baseline=baseline)
    objective.attach(model)
    batch = {"source": tf.constant(["a"]), "source_ids": SOURCE}
    prepared = objective.prepare(model, batch, tf.constant(1, tf.int64), training=True)
    assert not gradient(model, lambda: objective.loss(model, prepared, training=True)).any()


def test_the_moving_average_follows_earlier_batches():
    objective = Reinforce(reward, baseline="moving_average")
    values = [objective._advantages(tf.constant([[x]]), {}, True) for x in (2.0, 5.0, np.nan, 0.0)]
    np.testing.assert_allclose(np.ravel(values), [2, 3, np.nan, -(0.9 * 2 + 5) / 1.9], rtol=1e-6)


def test_a_reward_of_one_on_the_data_is_maximum_likelihood():
    model = tiny_model(max_length=2)
    batch = {"source_ids": SOURCE, "target_ids": ids_of(model)}

    def weighted():
        log_probs = tf.reduce_sum(model.token_log_probs(SOURCE, ids_of(model)), axis=1)[None]
        return tsg.losses.policy_gradient_loss(log_probs, tf.ones_like(log_probs))

    likelihood = gradient(model, lambda: MaximumLikelihood().loss(model, batch, training=False))
    np.testing.assert_allclose(likelihood, gradient(model, weighted), atol=1e-6)
