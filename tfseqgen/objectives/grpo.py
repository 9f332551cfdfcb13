import warnings
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.errors import InputError, require_count, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward
from tfseqgen.objectives.alarms import TrainingWarning
from tfseqgen.objectives.clipped_losses import (
    clipped_loss,
    group_advantages,
    token_kl,
)
from tfseqgen.objectives.objective import Prepared
from tfseqgen.objectives.policy_objective import PolicyObjective
from tfseqgen.objectives.rollout import Rollout
from tfseqgen.objectives.rollout_objective import check_reward

_LONG_RUN = 64  # Of groups.


@keras.saving.register_keras_serializable(package="tfseqgen")
class GRPO(PolicyObjective):
    """Group relative policy optimisation (Shao et al., 2024).

    A sample's advantage is its reward less the mean of its input's samples. Its tokens' losses are
    summed, since a mean would favour long wrong outputs (Liu et al., 2025). It logs what
    `Reinforce` does, and takes the arguments that are not listed here as that does.

    Args:
        num_samples: the size of a group.
        updates: optimizer steps on each rollout.
        clip: how far from 1 a token's probability ratio may go and still gain.
        scale_rewards: divide the advantages by their group's standard deviation.
    """

    def __init__(
        self,
        reward: Reward,
        *,
        num_samples: int = 4,
        updates: int = 1,
        clip: float = 0.2,
        scale_rewards: bool = False,
        kl_weight: float = 0.0,
        kl_target: float | None = None,
        temperature: float = 1.0,
        max_length: int | None = None,
        weight: float = 1.0,
        to: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            check_reward(reward),
            num_samples=num_samples,
            kl_weight=kl_weight,
            kl_target=kl_target,
            temperature=temperature,
            max_length=max_length,
            weight=weight,
            to=to,
            **kwargs,
        )
        self.updates = require_count("updates", updates)
        self.clip = require_positive("clip", clip)
        self.scale_rewards = bool(scale_rewards)
        if num_samples < 2:
            raise InputError("GRPO compares the samples of a group: num_samples must be 2 or more")
        self._equal_groups = 0  # In a row.
        self._has_warned = False

    def record(self, model: Generator, rollout: Rollout) -> dict[str, tf.Tensor]:
        return {} if self.updates == 1 else rollout.both_log_probs()

    def see_scores(self, scores: np.ndarray) -> None:
        for group in scores.reshape(-1, self.num_samples):
            self._equal_groups = 0 if np.ptp(group) else self._equal_groups + 1
        if self._equal_groups >= _LONG_RUN and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"in {self._equal_groups} groups in a row every sample had the same reward, so "
                "GRPO learns nothing: grade the reward, or raise num_samples or the temperature",
                TrainingWarning,
                stacklevel=2,
            )

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        rollout: Rollout = prepared["rollout"]
        log_probs = rollout.log_probs_under(model)
        drawn_with = rollout.recorded.get("log_probs", tf.stop_gradient(log_probs))
        kl_weight = self._kl_weight(self._log(rollout, drawn_with), training)

        rewards = rollout.by_prompt(rollout.rewards)
        advantages = tf.reshape(group_advantages(rewards, scaled=self.scale_rewards), [-1, 1])
        ratios = tf.exp(log_probs - drawn_with)
        losses = clipped_loss(ratios, advantages, self.clip)
        if self.kl_weight:
            losses += kl_weight * token_kl(ratios, log_probs, rollout.reference_log_probs)
        return tf.reduce_mean(tf.reduce_sum(losses * rollout.mask, axis=1))

    def get_config(self) -> dict[str, Any]:
        own = {"updates": self.updates, "clip": self.clip, "scale_rewards": self.scale_rewards}
        return {**super().get_config(), **own}
