from typing import Any, Unpack

import keras
import tensorflow as tf

from tfseqgen.engine import replicas
from tfseqgen.errors import InputError, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward
from tfseqgen.networks.normalization import unit_rms
from tfseqgen.objectives.objective import Prepared
from tfseqgen.objectives.options import PPO_UPDATES
from tfseqgen.objectives.policy.losses import (
    clipped_loss,
    generalized_advantages,
)
from tfseqgen.objectives.policy.policy_objective import ClippedObjective, PolicyOptions
from tfseqgen.objectives.rollout import Rollout


@keras.saving.register_keras_serializable(package="tfseqgen")
class PPO(ClippedObjective):
    """Proximal policy optimisation (Schulman et al., 2017), as Ziegler et al. (2019) use it.

    The KL penalty is part of each token's reward, and a value head gives the advantages. The head
    is linear in the model's states and sends no gradient into them. It logs `value_loss` and what
    `Reinforce` does, and takes the arguments that are not listed here as that does.

    Args:
        updates: optimizer steps on each rollout.
        clip: how far from 1 a token's probability ratio may go and still gain.
        gae_lambda: from 0, which trusts the value head, to 1, which is unbiased.
        whiten: standardise the advantages over the batch.
    """

    def __init__(
        self,
        reward: Reward,
        *,
        updates: int = PPO_UPDATES,
        clip: float = 0.2,
        gae_lambda: float = 0.95,
        whiten: bool = True,
        **settings: Unpack[PolicyOptions],
    ) -> None:
        super().__init__(reward, updates=updates, clip=clip, **settings)
        self.gae_lambda = require_positive("gae_lambda", gae_lambda, or_zero=True)
        if gae_lambda > 1:
            raise InputError(f"gae_lambda must be from 0 to 1, not {gae_lambda}")
        self.whiten = bool(whiten)
        self.mean_value_loss = keras.metrics.Mean(name="value_loss")

    def attach(self, model: Generator) -> None:
        self.value_head = ValueHead(model.backbone.width, name="value_head")

    def record(self, model: Generator, rollout: Rollout) -> dict[str, tf.Tensor]:
        states = tf.stop_gradient(model.hidden_states(rollout.condition, rollout.ids))
        values = tf.stop_gradient(self.value_head.values(states))
        return {**rollout.both_log_probs(), "states": states, "values": values}

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        rollout: Rollout = prepared["rollout"]
        recorded = rollout.recorded
        mask = rollout.mask * tf.cast(rollout.is_scored, tf.float32)[:, None]
        drawn_with, values = recorded["log_probs"], recorded["values"] * mask
        kl_weight = self._kl_weight(self._log(rollout, drawn_with), training)

        penalties = kl_weight * (drawn_with - rollout.reference_log_probs)
        rewards = self._scaled(rollout).rewards - penalties
        advantages = generalized_advantages(rewards, values, self.gae_lambda)
        errors = (self.value_head.values(recorded["states"]) - (advantages + values)) ** 2
        self.mean_value_loss.update_state(errors, sample_weight=mask)
        if self.whiten:
            advantages = _whitened(advantages, mask)
        ratios = tf.exp(rollout.log_probs_under(model) - drawn_with)
        losses = clipped_loss(ratios, advantages, self.clip) + errors / 2
        return tf.reduce_mean(tf.reduce_sum(losses * mask, axis=1))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "gae_lambda": self.gae_lambda, "whiten": self.whiten}


class ValueHead(keras.layers.Layer):
    """Estimates the return from each hidden state. It starts at 0."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        settings: dict[str, Any] = {"initializer": "zeros", "autocast": False}
        self.direction = self.add_weight(name="direction", shape=(width,), **settings)
        self.bias = self.add_weight(name="bias", shape=(1,), **settings)
        self.built = True

    def values(self, states: tf.Tensor) -> tf.Tensor:
        width = self.direction.shape[0]
        states = unit_rms(tf.ensure_shape(states, [None, None, width]))
        # Adam moves every unit at once, so the scale keeps a step small at any width.
        return tf.reduce_sum(states * self.direction, axis=2) * width**-0.5 + self.bias


def _whitened(advantages: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    def mean(values: tf.Tensor) -> tf.Tensor:
        count = replicas.total(tf.reduce_sum(mask))
        return tf.math.divide_no_nan(replicas.total(tf.reduce_sum(values * mask)), count)

    centred = advantages - mean(advantages)
    return centred * tf.math.rsqrt(mean(centred**2) + 1e-8)
