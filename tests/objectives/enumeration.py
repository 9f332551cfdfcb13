"""A space of seven outputs, over which an estimator's mean can be summed exactly."""

import itertools

import numpy as np
import tensorflow as tf

import tfseqgen as tsg
from tests.tiny import all_texts
from tfseqgen.generation.condition import Condition
from tfseqgen.tokenizers.column import terminate

TEXTS = all_texts("ab", 2)


SOURCE = tf.constant([[4, 2]])


def condition_for(ids):
    return Condition.of(SOURCE).repeated(len(ids))


def attach(objective, model):
    """Make a trainer settle the objective's defaults, and give it its reference."""
    tsg.Trainer(model, [objective], likelihood_weight=0).resolve_defaults(["a"], ["a"])


def ids_of(model):
    return terminate(model.target_tokenizer.encode_tensor(tf.constant(TEXTS)), 2).to_tensor()


def log_probs_of(model, temperature=1.0):
    ids = ids_of(model)
    log_probs = model.token_log_probs(
        condition_for(ids), ids, temperature=temperature, allow_unknown=False
    )
    return tf.reduce_sum(log_probs, axis=1)


def gradient(model, function):
    with tf.GradientTape() as tape:
        value = function()
    parts = tape.gradient(value, model.trainable_weights)
    return np.concatenate([tf.convert_to_tensor(part).numpy().ravel() for part in parts])


def rollout_of(objective, model, batch, ids, rewards=None, name="rollout"):
    """As if the trainer had drawn these samples."""
    rewards = tf.zeros(len(ids)) if rewards is None else tf.convert_to_tensor(rewards)
    sampling = objective.samplings(training=False)[name]
    return objective.rollout(model, batch, sampling, None, {"ids": ids, "scores": rewards})


class Scored:
    """Answers for a model from one pass over all outputs, which spares a pass for each draw."""

    def __init__(self, model, temperature):
        self.settings = {"temperature": temperature, "allow_unknown": False}
        self.ids = ids_of(model)
        self.log_probs = model.token_log_probs(condition_for(self.ids), self.ids, **self.settings)

    def token_log_probs(self, condition, ids, **settings):
        assert settings == self.settings
        matches = tf.reduce_all(ids[:, None] == self.ids, axis=2)
        return tf.cast(matches, tf.float32) @ self.log_probs


def mean_over_pairs(chances, loss_of):
    """The expectation of a loss on two samples, in whose order it must be symmetric."""
    draws = map(list, itertools.combinations_with_replacement(range(len(TEXTS)), 2))
    return sum(len(set(drawn)) * chances[drawn].prod() * loss_of(drawn) for drawn in draws)
