"""REINFORCE, for a reward on whole samples."""

from typing import Any, Unpack

import keras
import tensorflow as tf

from tfseqgen.engine import replicas
from tfseqgen.errors import InputError, require_choice, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward
from tfseqgen.objectives.objective import Prepared
from tfseqgen.objectives.options import BASELINES
from tfseqgen.objectives.policy.losses import leave_one_out_advantages, reinforce_loss
from tfseqgen.objectives.policy.policy_objective import PolicyObjective, PolicyOptions
from tfseqgen.objectives.rollout import Rollout, Sampling

_AVERAGE_DECAY = 0.9


class ReinforceOptions(PolicyOptions, total=False):
    """The keyword arguments of `Reinforce`, for a subclass that hands them on."""

    baseline: str | None
    entropy_weight: float


@keras.saving.register_keras_serializable(package="tfseqgen")
class Reinforce(PolicyObjective):
    """Maximises E[R] + entropy_weight * H(P) - kl_weight * KL(P || P at the start), by sampling.

    It logs means over the samples: `reward`, `kl` and `entropy` (in nats for a whole output), and
    `length` in tokens. Samples are drawn and scored without dropout.

    The defaults of the KL penalty, the temperature, the trainer's learning rate and its likelihood
    weight follow the reward and the model's backbone. `Trainer.settings` shows them.

    Under a `kl_target`, the weight changes by up to 2% a step, and each batch's own KL then scales
    it by up to twenty times either way.

    Args:
        reward: a function from `rewards.Samples` to one number for each sample, or a `RewardModel`.
        num_samples: outputs drawn for each input in each step.
        baseline: what a sample's reward is measured against. "leave_one_out": the other samples of
            its input. "greedy": the greedy output (self-critical). "moving_average": earlier
            batches. "none": zero.
        kl_weight: the penalty for drifting from the model as it was when the trainer was made.
            By default 0.01, or 0.003 for BLEU, chrF or ROUGE on a model trained from scratch.
        kl_target: in nats for a whole output. With one, the penalty adapts to hold the KL there,
            from `kl_weight` or else 0.2, and is logged as `kl_weight`. A `RewardModel` gets 2,
            unless a `kl_weight` is given.
        entropy_weight: a bonus for varied outputs.
        temperature: of the distribution P that is sampled, scored and optimised. By default 1, or
            0.7 where a pretrained model learns from targets beside the reward.
        max_length: a limit on the samples' tokens, below the model's own.
    """

    def __init__(
        self,
        reward: Reward | None,
        *,
        baseline: str | None = BASELINES[0],
        entropy_weight: float = 0.0,
        **settings: Unpack[PolicyOptions],
    ) -> None:
        super().__init__(reward, **settings)
        self.baseline = require_choice("baseline", baseline or "none", BASELINES)
        if self.baseline == "leave_one_out" and self.num_samples < 2:
            raise InputError("the leave_one_out baseline needs num_samples of 2 or more")
        if self._is_in_nats and self.baseline != "leave_one_out":
            raise InputError("a reward in nats compares samples, by the leave_one_out baseline")
        self.entropy_weight = require_positive("entropy_weight", entropy_weight, or_zero=True)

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
        rewards = tf.reduce_sum(self._scaled(rollout).rewards, axis=1)
        surprisal = -tf.stop_gradient(tf.reduce_sum(log_probs, axis=1))
        kl = self._log(rollout, log_probs)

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
            "entropy_weight": self.entropy_weight,
        }

    def _add_first_weights(self) -> None:
        # The decayed sums of the batches' mean returns and of their count.
        self.average = self.add_weight(
            name="average", shape=(2,), initializer="zeros", trainable=False, autocast=False
        )

    def _advantages(self, returns: tf.Tensor, prepared: Prepared, training: bool) -> tf.Tensor:
        """Subtract the baseline from the returns, [prompts, samples]."""
        is_scored = prepared["rollout"].by_prompt(prepared["rollout"].is_scored)
        if self.baseline == "leave_one_out":
            return leave_one_out_advantages(returns, is_scored)
        if self.baseline == "greedy":
            greedy: Rollout = prepared["greedy"]
            is_scored &= greedy.by_prompt(greedy.is_scored)
            returns -= greedy.by_prompt(greedy.rewards)
        elif self.baseline == "moving_average":
            returns -= self._moving_average(returns, is_scored, training)
        return tf.where(is_scored, returns, 0.0)

    def _moving_average(
        self, returns: tf.Tensor, is_scored: tf.Tensor, training: bool
    ) -> tf.Tensor:
        """Return the mean of earlier batches, and then add this one: it would bias its own."""
        before = tf.identity(self.average.value)
        if training:
            weights = tf.cast(is_scored, tf.float32)
            mean = replicas.mean(returns * weights) / replicas.mean(weights)
            after = _AVERAGE_DECAY * before + tf.stack([mean, 1.0])
            self.average.assign(tf.where(tf.math.is_finite(after[0]), after, before))
        return tf.math.divide_no_nan(before[0], before[1])
