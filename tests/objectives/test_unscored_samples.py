"""A sample to which a reward for TRL gives None has no advantage, and is in no baseline."""

import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.objectives.enumeration import SOURCE, attach, ids_of
from tests.tiny import tiny_model
from tfseqgen.objectives import GRPO, PPO, Reinforce
from tfseqgen.rewards import Samples, WeightedSum, from_trl
from tfseqgen.scoring.best_of_n import expected_maxima

SCORES = [None, -1.0, -3.0, None]
NEGATIVE = from_trl(lambda completions, **_: SCORES[: len(completions)])


class Policy:
    """Has one log-probability for each sample, so that its gradient is minus the advantage."""

    def __init__(self):
        self.logs = tf.Variable(tf.zeros([4, 1]))

    def token_log_probs(self, condition, ids, **settings):
        return self.logs * tf.one_hot(0, tf.shape(ids)[1])


@pytest.mark.parametrize(
    ("kind", "settings", "expected"),
    [
        (GRPO, {"updates": 1}, [1, -1]),
        (GRPO, {"updates": 1, "scale_rewards": True}, [0.5**0.5, -(0.5**0.5)]),
        (Reinforce, {}, [2, -2]),
        (Reinforce, {"baseline": "moving_average"}, [-1, -3]),
        (Reinforce, {"baseline": "greedy"}, [0, 0]),  # The greedy output gets None.
        (PPO, {"gae_lambda": 1}, [1, -1]),
    ],
)
def test_advantages_and_the_logged_reward(kind, settings, expected):
    model, policy = tiny_model(max_length=2), Policy()
    objective = kind(NEGATIVE, num_samples=4, kl_weight=0, **settings)
    attach(objective, model)
    samplings, ids = objective.samplings(training=True), tf.repeat(ids_of(model)[1:2], 4, axis=0)
    draws = {
        name: {"ids": ids[: x.num_samples], "texts": {"outputs": [b"a"] * x.num_samples}}
        for name, x in samplings.items()
    }
    objective.score(draws, training=True)
    prepared, zeros = {}, tf.zeros(ids.shape)
    for name, drawn in draws.items():
        states = tf.ones([*ids.shape, model.backbone.width])
        drawn["recorded"] = {"log_probs": zeros, "values": zeros, "states": states}
        prepared[name] = objective.rollout(model, {"source_ids": SOURCE}, samplings[name], 0, drawn)
    with tf.GradientTape() as tape:
        loss = objective.loss(policy, prepared, training=True)
    advantages = -4 * tape.gradient(loss, policy.logs).numpy().ravel()
    np.testing.assert_allclose(advantages, [0, *expected, 0], atol=1e-3)
    assert objective.mean_reward.result() == -2
    if settings.get("baseline") == "moving_average":
        assert objective.average.numpy().tolist() == [-2, 1]


def test_a_term_of_a_sum_neither_helps_nor_harms_a_sample_that_it_skips():
    samples = Samples(outputs=["a"] * 4, sources=["x", "x", "x", "y"])
    both = WeightedSum([(NEGATIVE, 2), (lambda _: [10] * 4, 1)])
    assert both(samples).tolist() == [6, 8, 4, 10]
    assert WeightedSum([(NEGATIVE, 2)])(samples).tolist() == [None, -2, -6, None]


def test_means_and_maxima_leave_it_out():
    result = tsg.evaluation.compare_texts(list("abcd"), references=list("abcd"), metrics=NEGATIVE)
    assert result["lambda"].value == -2
    scores = NEGATIVE(Samples(outputs=list("abcd")))[None]
    assert [expected_maxima(scores, size)[0] for size in (1, 4)] == [-2, -1]
