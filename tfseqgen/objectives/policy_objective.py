from typing import Any, TypedDict

import keras
import tensorflow as tf

from tfseqgen.engine import replicas
from tfseqgen.engine.logs import mean_log
from tfseqgen.errors import require_count, require_positive
from tfseqgen.generation.samples import Reward
from tfseqgen.objectives.rollout import Rollout
from tfseqgen.objectives.rollout_objective import RolloutObjective, check_reward

_FIRST_KL_WEIGHT = 0.2
_PROPORTIONAL_GAIN = 3.0
_INTEGRAL_GAIN = 0.02
# The weight cannot sink far while the KL is still low, or it would be slow to come back.
_KL_SHIFT_RANGE = (-2.0, 12.0)


class PolicyOptions(TypedDict, total=False):
    """The keyword arguments that REINFORCE, GRPO and PPO share."""

    num_samples: int
    kl_weight: float
    kl_target: float | None
    temperature: float
    max_length: int | None
    weight: float
    to: str | None
    name: str


class PolicyObjective(RolloutObjective):
    """What REINFORCE, GRPO and PPO share: their logs, and the weight of the KL penalty."""

    needs_reference = True  # The KL is always logged.

    def __init__(
        self,
        reward: Reward | None,
        *,
        kl_weight: float = 0.0,
        kl_target: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(reward, **kwargs)
        self.kl_weight = require_positive("kl_weight", kl_weight, or_zero=True)
        self.kl_target = None if kl_target is None else require_positive("kl_target", kl_target)
        self._add_first_weights()
        self.kl_shift = self.add_weight(
            name="kl_shift", shape=(), initializer="zeros", trainable=False, autocast=False
        )
        self.mean_reward = mean_log("reward", higher_is_better=True)
        self.mean_kl = mean_log("kl", higher_is_better=False)
        self.mean_entropy = keras.metrics.Mean(name="entropy")
        self.mean_length = keras.metrics.Mean(name="length")
        if kl_target is not None:
            self.kl_weight = self.kl_weight or _FIRST_KL_WEIGHT
            self.mean_kl_weight = keras.metrics.Mean(name="kl_weight")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "kl_weight": self.kl_weight, "kl_target": self.kl_target}

    def _add_first_weights(self) -> None:
        """A layer's weights are stored by their order, and these come before the controller's."""

    def _log(self, rollout: Rollout, log_probs: tf.Tensor) -> tf.Tensor:
        """From the log-probabilities that drew the tokens. Returns each sample's KL."""
        surprisal = -tf.stop_gradient(tf.reduce_sum(log_probs, axis=1))
        kl = -surprisal - tf.reduce_sum(rollout.reference_log_probs, axis=1)
        self.mean_reward.update_state(tf.reduce_sum(rollout.rewards, axis=1))
        self.mean_kl.update_state(kl)
        self.mean_entropy.update_state(surprisal)
        self.mean_length.update_state(rollout.lengths)
        return kl

    def _kl_weight(self, kl: tf.Tensor, training: bool) -> tf.Tensor | float:
        """An adaptive KL controller, on the log of the weight. With the integral term of Ziegler
        et al. (2019) alone, the KL overshoots for most of a short run.
        """
        if self.kl_target is None:
            return self.kl_weight
        error = tf.clip_by_value(replicas.mean(kl) / self.kl_target - 1, -1, 1)
        error = tf.where(tf.math.is_finite(error), error, 0.0)
        shift = tf.clip_by_value(self.kl_shift.value + _INTEGRAL_GAIN * error, *_KL_SHIFT_RANGE)
        if training:
            self.kl_shift.assign(shift)
        weight = self.kl_weight * tf.exp(shift + _PROPORTIONAL_GAIN * error)
        self.mean_kl_weight.update_state(weight * tf.ones_like(kl))
        return weight


class ClippedObjective(PolicyObjective):
    """What GRPO and PPO share: several updates on each rollout, held near it by a clip."""

    def __init__(self, reward: Reward, *, updates: int, clip: float, **kwargs: Any) -> None:
        super().__init__(check_reward(reward), **kwargs)
        self.updates = require_count("updates", updates)
        self.clip = require_positive("clip", clip)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "updates": self.updates, "clip": self.clip}
