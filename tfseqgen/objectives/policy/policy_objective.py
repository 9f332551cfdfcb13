"""What REINFORCE, GRPO and PPO share: their defaults, their logs and the KL controller."""

import warnings
from typing import Any, TypedDict

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.examples import Examples, Prompts
from tfseqgen.data.ids import END_ID
from tfseqgen.engine import replicas
from tfseqgen.engine.logs import mean_log
from tfseqgen.errors import InputError, require_count, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward
from tfseqgen.objectives.alarms import TrainingWarning
from tfseqgen.objectives.maximum_likelihood import has_outputs_to_keep
from tfseqgen.objectives.objective import WITH_OWN_TARGETS
from tfseqgen.objectives.options import KL_WEIGHT, KL_WEIGHT_BESIDE_NATS, LIKELIHOOD_BESIDE_NATS
from tfseqgen.objectives.policy.losses import scaled_nats
from tfseqgen.objectives.rollout import Rollout
from tfseqgen.objectives.rollout_objective import Draws, RolloutObjective
from tfseqgen.rewards.weighted_sum import terms_of

_CUT_SAMPLES_TO_WARN = 128
_FIRST_KL_WEIGHT = 0.2
_PROPORTIONAL_GAIN = 3.0
_INTEGRAL_GAIN = 0.02
# The weight cannot sink far while the KL is still low, or it would be slow to come back.
_KL_SHIFT_RANGE = (-2.0, 12.0)


class PolicyOptions(TypedDict, total=False):
    """The keyword arguments that REINFORCE, GRPO and PPO share."""

    num_samples: int
    kl_weight: float | None
    kl_target: float | None
    temperature: float | None
    max_length: int | None
    weight: float
    to: str | None
    name: str


class PolicyObjective(RolloutObjective):
    """The base of the policy-gradient objectives. `Reinforce` explains the arguments.

    The defaults follow the kind of reward. For a weighted sum, each is the most cautious of those
    of its terms.
    """

    needs_reference = True  # The KL is always logged.
    needs_reward = True
    suits_growth = True

    def __init__(
        self,
        reward: Reward | None,
        *,
        kl_weight: float | None = None,
        kl_target: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(reward, **kwargs)
        terms = terms_of(reward)
        are_metrics = [getattr(term, "is_metric", False) for term in terms]
        kl_targets = [getattr(term, "default_kl_target", None) for term in terms]
        self.has_metric, self._has_only_metrics = any(are_metrics), all(are_metrics)
        # A metric holds the model to the targets, and a KL target holds it to its start.
        self._needs_anchor = not all(map(any, zip(are_metrics, kl_targets, strict=True)))
        self._is_in_nats = getattr(reward, "is_in_nats", False)
        if self._is_in_nats and self.num_samples < 2:
            raise InputError("a reward in nats compares samples: num_samples must be 2 or more")

        if kl_weight is None and kl_target is None:
            kl_target = min(filter(None, kl_targets), default=None)
        if kl_weight is not None:
            kl_weight = require_positive("kl_weight", kl_weight, or_zero=True)
        if kl_target is not None:
            kl_target = require_positive("kl_target", kl_target)
            if kl_weight == 0:
                raise InputError("a kl_target scales the kl_weight, which therefore cannot be 0")
            kl_weight = kl_weight or _FIRST_KL_WEIGHT
        self.kl_weight = kl_weight
        self.kl_target = kl_target
        self.cut_samples = 0  # In a row.
        self._add_first_weights()
        self.kl_shift = self.add_weight(
            name="kl_shift", shape=(), initializer="zeros", trainable=False, autocast=False
        )
        self.mean_reward = mean_log("reward", higher_is_better=True)
        self.mean_kl = mean_log("kl", higher_is_better=False)
        self.mean_entropy = keras.metrics.Mean(name="entropy")
        self.mean_length = keras.metrics.Mean(name="length")
        if kl_target is not None:
            self.mean_kl_weight = keras.metrics.Mean(name="kl_weight")

    def adapt_to_model(self, model: Generator) -> None:
        super().adapt_to_model(model)
        self.limit = min(self.max_length or model.max_length, model.max_length)
        self._doubts_limit = not model.continues_texts  # Until a sample has ended.
        defaults = model.backbone.training_defaults
        if self.kl_weight is None and self._is_in_nats:
            self.kl_weight = KL_WEIGHT_BESIDE_NATS
        elif self.kl_weight is None:
            self.kl_weight = defaults.metric_kl_weight if self._has_only_metrics else KL_WEIGHT
        if self.has_metric:
            self.max_learning_rate = defaults.metric_learning_rate
        if self._is_in_nats:
            self.default_likelihood_weight = LIKELIHOOD_BESIDE_NATS
        elif self._needs_anchor:
            self.default_likelihood_weight = defaults.likelihood_beside_reward

    def default_temperature(self, model: Generator, examples: Examples) -> float:
        has_anchor = isinstance(examples, WITH_OWN_TARGETS) or (
            isinstance(examples, Prompts) and has_outputs_to_keep(model)
        )
        if self._needs_anchor and has_anchor:
            return model.backbone.training_defaults.temperature_beside_targets
        return 1.0

    def score(self, draws: Draws, *, training: bool, is_spare: bool = False) -> None:
        if training and not is_spare and "rollout" in draws:
            self._count_cuts(draws["rollout"]["ids"])
        super().score(draws, training=training, is_spare=is_spare)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "kl_weight": self.kl_weight, "kl_target": self.kl_target}

    def _add_first_weights(self) -> None:
        """Add the weights that precede the controller's: Keras stores them by their order."""

    def _count_cuts(self, ids: np.ndarray) -> None:
        self.cut_samples = 0 if np.any(ids == END_ID) else self.cut_samples + len(ids)
        self._doubts_limit &= self.cut_samples > 0
        if self._doubts_limit and self.cut_samples >= _CUT_SAMPLES_TO_WARN:
            self._doubts_limit = False  # Once is enough.
            warnings.warn(
                f"none of the first {self.cut_samples} samples ended within the max_length of "
                f"{self.limit} tokens, so the reward sees only their beginnings: raise it",
                TrainingWarning,
                stacklevel=2,
            )

    def _scaled(self, rollout: Rollout) -> Rollout:
        """Return the rollout with the rewards to learn from. The logs show the given ones."""
        if not self._is_in_nats:
            return rollout
        scaled = scaled_nats(rollout.by_prompt(rollout.rewards))
        return rollout.with_rewards(tf.reshape(scaled, [-1]))

    def _log(self, rollout: Rollout, log_probs: tf.Tensor) -> tf.Tensor:
        """Update the logs, given the log-probabilities that drew the tokens. Return each KL."""
        surprisal = -tf.stop_gradient(tf.reduce_sum(log_probs, axis=1))
        kl = -surprisal - tf.reduce_sum(rollout.reference_log_probs, axis=1)
        self.mean_reward.update_state(tf.reduce_sum(rollout.rewards, axis=1), rollout.is_scored)
        self.mean_kl.update_state(kl)
        self.mean_entropy.update_state(surprisal)
        self.mean_length.update_state(rollout.lengths)
        return kl

    def _kl_weight(self, kl: tf.Tensor, training: bool) -> tf.Tensor | float:
        """Return this step's weight of the KL penalty, and move the controller on.

        It is a proportional-integral controller on the log of the weight. With the integral term of
        Ziegler et al. (2019) alone, the KL overshoots for most of a short run.
        """
        assert self.kl_weight is not None, "adapt_to_model comes first"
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
    """The base of GRPO and PPO: several updates on each rollout, held near it by a clip."""

    def __init__(self, reward: Reward, *, updates: int, clip: float, **kwargs: Any) -> None:
        super().__init__(reward, **kwargs)
        self.updates = require_count("updates", updates)
        self.clip = require_positive("clip", clip)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "updates": self.updates, "clip": self.clip}
