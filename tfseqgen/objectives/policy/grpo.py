import warnings
from typing import Any, Unpack

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward
from tfseqgen.objectives.alarms import TrainingWarning
from tfseqgen.objectives.objective import Prepared
from tfseqgen.objectives.options import GRPO_UPDATES
from tfseqgen.objectives.policy.losses import (
    clipped_loss,
    group_advantages,
    token_kl,
)
from tfseqgen.objectives.policy.policy_objective import ClippedObjective, PolicyOptions
from tfseqgen.objectives.rollout import Rollout

_EQUAL_GROUPS_TO_WARN = 64


@keras.saving.register_keras_serializable(package="tfseqgen")
class GRPO(ClippedObjective):
    """Group relative policy optimisation (Shao et al., 2024).

    A sample's advantage is its reward less the mean of its input's group of `num_samples`.
    Its tokens' losses are summed, since a mean would favour long wrong outputs (Liu et al., 2025).
    It logs what `Reinforce` does, and takes the arguments that are not listed here as that does.

    With one update, no scaling and no KL penalty, it is leave-one-out REINFORCE times (G - 1) / G,
    for groups of G.

    Args:
        updates: optimizer steps on each rollout.
        clip: how far from 1 a token's probability ratio may go and still gain.
        scale_rewards: divide the advantages by their group's standard deviation.
    """

    def __init__(
        self,
        reward: Reward,
        *,
        updates: int = GRPO_UPDATES,
        clip: float = 0.2,
        scale_rewards: bool = False,
        **settings: Unpack[PolicyOptions],
    ) -> None:
        super().__init__(reward, updates=updates, clip=clip, **settings)
        self.scale_rewards = bool(scale_rewards)
        if self.num_samples < 2:
            raise InputError("GRPO compares the samples of a group: num_samples must be 2 or more")
        self._equal_groups = 0  # In a row.
        self._has_warned = False

    def record(self, model: Generator, rollout: Rollout) -> dict[str, tf.Tensor]:
        return {} if self.updates == 1 else rollout.both_log_probs()

    def observe_scores(self, scores: np.ndarray) -> None:
        for group in scores.reshape(-1, self.num_samples):
            self._equal_groups = 0 if np.ptp(group) else self._equal_groups + 1
        if self._equal_groups >= _EQUAL_GROUPS_TO_WARN and not self._has_warned:
            self._has_warned = True
            advice = "grade the reward, or raise num_samples or the temperature"
            if self.cut_samples >= self._equal_groups * self.num_samples:
                advice = f"none ended within the max_length of {self.limit} tokens, so raise that"
            warnings.warn(
                f"in {self._equal_groups} groups in a row every sample had the same reward, so "
                f"GRPO learns nothing: {advice}",
                TrainingWarning,
                stacklevel=2,
            )

    def loss(self, model: Generator, prepared: Prepared, *, training: bool) -> tf.Tensor:
        rollout: Rollout = prepared["rollout"]
        log_probs = rollout.log_probs_under(model)
        drawn_with = rollout.recorded.get("log_probs", tf.stop_gradient(log_probs))
        kl_weight = self._kl_weight(self._log(rollout, drawn_with), training)

        rewards = rollout.by_prompt(self._scaled(rollout).rewards)
        is_scored = rollout.by_prompt(rollout.is_scored)
        advantages = group_advantages(rewards, is_scored, scaled=self.scale_rewards)
        ratios = tf.exp(log_probs - drawn_with)
        losses = clipped_loss(ratios, tf.reshape(advantages, [-1, 1]), self.clip)
        if self.kl_weight:
            losses += kl_weight * token_kl(ratios, log_probs, rollout.reference_log_probs)
        return tf.reduce_mean(tf.reduce_sum(losses * rollout.mask, axis=1))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale_rewards": self.scale_rewards}
