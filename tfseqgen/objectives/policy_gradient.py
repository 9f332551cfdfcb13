from typing import Any, TypedDict

import keras
import tensorflow as tf

from tfseqgen.engine import replicas
from tfseqgen.engine.logs import mean_log
from tfseqgen.errors import InputError, require_choice, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward
from tfseqgen.objectives.objective import Prepared
from tfseqgen.objectives.options import BASELINES
from tfseqgen.objectives.reinforce_losses import leave_one_out_advantages, reinforce_loss
from tfseqgen.objectives.rollout import Rollout, Sampling
from tfseqgen.objectives.rollout_objective import RolloutObjective

_AVERAGE_DECAY = 0.9
_FIRST_KL_WEIGHT = 0.2
_PROPORTIONAL_GAIN = 3.0
_INTEGRAL_GAIN = 0.02
# The weight cannot sink far while the KL is still low, or it would be slow to come back.
_KL_SHIFT_RANGE = (-2.0, 12.0)


class PolicyGradientOptions(TypedDict, total=False):
    """The keyword arguments of `PolicyGradient`, for the subclasses that hand them on."""

    num_samples: int
    baseline: str | None
    kl_weight: float
    kl_target: float | None
    entropy_weight: float
    temperature: float
    max_length: int | None
    weight: float
    to: str | None
    name: str


class PolicyGradient(RolloutObjective):
    """REINFORCE for a reward on whole samples. `Reinforce` explains the arguments."""

    needs_reference = True  # The KL is always logged.

    def __init__(
        self,
        reward: Reward | None,
        *,
        num_samples: int = 4,
        baseline: str | None = "leave_one_out",
        kl_weight: float = 0.0,
        kl_target: float | None = None,
        entropy_weight: float = 0.0,
        temperature: float = 1.0,
        max_length: int | None = None,
        weight: float = 1.0,
        to: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            reward,
            num_samples=num_samples,
            temperature=temperature,
            max_length=max_length,
            weight=weight,
            to=to,
            **kwargs,
        )
        self.baseline = require_choice("baseline", baseline or "none", BASELINES)
        if self.baseline == "leave_one_out" and num_samples < 2:
            raise InputError("the leave_one_out baseline needs num_samples of 2 or more")
        self.kl_weight = require_positive("kl_weight", kl_weight, or_zero=True)
        self.kl_target = None if kl_target is None else require_positive("kl_target", kl_target)
        self.entropy_weight = require_positive("entropy_weight", entropy_weight, or_zero=True)
        # The decayed sums of the batches' mean returns and of their count.
        self.average = self.add_weight(
            name="average", shape=(2,), initializer="zeros", trainable=False, autocast=False
        )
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

    def samplings(self, *, training: bool) -> dict[str, Sampling]:
        samplings = super().samplings(training=training)
        if self.baseline == "greedy":
            samplings["greedy"] = Sampling(
                num_samples=1, temperature=1.0, max_length=self.max_length, is_greedy=True
            )
        return samplings

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        rollout: Rollout = prepared["rollout"]
        log_probs = rollout.log_probs_under(model)
        rewards = tf.reduce_sum(rollout.rewards, axis=1)
        surprisal = -tf.stop_gradient(tf.reduce_sum(log_probs, axis=1))
        kl = -surprisal - tf.reduce_sum(rollout.reference_log_probs, axis=1)
        self.mean_reward.update_state(rewards)
        self.mean_kl.update_state(kl)
        self.mean_entropy.update_state(surprisal)
        self.mean_length.update_state(rollout.lengths)

        # Each term is an expectation under P, so the score-function estimator covers all three.
        shaped = rewards + self.entropy_weight * surprisal - self._kl_weight(kl, training) * kl

        def advantages_of(returns: tf.Tensor) -> tf.Tensor:
            whole = rollout.by_prompt(returns[:, 0])
            return tf.reshape(self._advantages(whole, prepared, training), [-1, 1])

        token_rewards = rollout.with_rewards(shaped).rewards
        return reinforce_loss(log_probs, token_rewards, rollout.mask, advantages_of)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "baseline": self.baseline,
            "kl_weight": self.kl_weight,
            "kl_target": self.kl_target,
            "entropy_weight": self.entropy_weight,
        }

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

    def _advantages(self, returns: tf.Tensor, prepared: Prepared, training: bool) -> tf.Tensor:
        """[prompts, samples], from returns of the same shape."""
        if self.baseline == "leave_one_out":
            return leave_one_out_advantages(returns)
        if self.baseline == "greedy":
            greedy: Rollout = prepared["greedy"]
            return returns - greedy.by_prompt(greedy.rewards)
        if self.baseline == "none":
            return returns
        before = tf.identity(self.average.value)  # Of earlier batches only, or it would add bias.
        if training:
            after = _AVERAGE_DECAY * before + tf.stack([replicas.mean(returns), 1.0])
            self.average.assign(tf.where(tf.math.is_finite(after[0]), after, before))
        return returns - tf.math.divide_no_nan(before[0], before[1])
