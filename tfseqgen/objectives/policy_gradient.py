from typing import Any

import keras
import tensorflow as tf

from tfseqgen import samplers
from tfseqgen.engine import replicas
from tfseqgen.errors import InputError, require_choice, require_count, require_positive
from tfseqgen.generation.generator import Generator, source_ids_of
from tfseqgen.objectives.drawing import draw_ids, sample_keys
from tfseqgen.objectives.objective import Objective
from tfseqgen.objectives.reinforce_losses import leave_one_out_advantages, policy_gradient_loss
from tfseqgen.text import END_ID
from tfseqgen.text.batching import Batch

BASELINES = ("leave_one_out", "greedy", "moving_average", "none")
_AVERAGE_DECAY = 0.9
_FIRST_KL_WEIGHT = 0.2
_PROPORTIONAL_GAIN, _INTEGRAL_GAIN = 3.0, 0.02
# The weight cannot sink far while the KL is still low, or it would be slow to come back.
_KL_SHIFT_RANGE = (-2.0, 12.0)


class PolicyGradient(Objective):
    """REINFORCE for any reward, which a subclass defines. `Reinforce` explains the arguments."""

    def __init__(
        self,
        *,
        num_samples: int = 4,
        baseline: str | None = "leave_one_out",
        kl_weight: float = 0.0,
        kl_target: float | None = None,
        entropy_weight: float = 0.0,
        temperature: float = 1.0,
        max_length: int | None = None,
        weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight=weight, **kwargs)
        self.baseline = require_choice("baseline", baseline or "none", BASELINES)
        self.num_samples = require_count("num_samples", num_samples)
        if self.baseline == "leave_one_out" and num_samples < 2:
            raise InputError("the leave_one_out baseline needs num_samples of 2 or more")
        self.kl_weight = require_positive("kl_weight", kl_weight, or_zero=True)
        self.kl_target = None if kl_target is None else require_positive("kl_target", kl_target)
        if kl_target is not None:
            self.kl_weight = self.kl_weight or _FIRST_KL_WEIGHT
        self.entropy_weight = require_positive("entropy_weight", entropy_weight, or_zero=True)
        self.temperature = require_positive("temperature", temperature)
        self.max_length = None if max_length is None else require_count("max_length", max_length)
        # The decayed sums of the batches' mean returns and of their count.
        self.average = self.add_weight(
            name="average", shape=(2,), initializer="zeros", trainable=False, autocast=False
        )
        self.kl_shift = self.add_weight(
            name="kl_shift", shape=(), initializer="zeros", trainable=False, autocast=False
        )
        names = ["reward", "kl", "entropy", "length"] + ["kl_weight"] * (kl_target is not None)
        self.logs = [keras.metrics.Mean(name=name) for name in names]

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        return []

    def attach(self, model: Generator) -> None:
        self.reference = model.frozen_copy()

    def rewards(self, model: Generator, batch: Batch, ids: tf.Tensor, each: int) -> tf.Tensor:
        """One for each row of `ids`, which has `each` consecutive outputs for a source."""
        raise NotImplementedError

    def prepare(self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool) -> Batch:
        source_ids = source_ids_of(batch)
        keys = sample_keys(tf.shape(source_ids)[0] * self.num_samples, key)
        sampler = samplers.Random(temperature=self.temperature)
        ids = draw_ids(model, source_ids, sampler, keys, self.max_length)
        prepared = {"source_ids": source_ids, "sample_ids": ids}
        rewards = self.rewards(model, batch, ids, self.num_samples)
        prepared["rewards"] = tf.reshape(rewards, [-1, self.num_samples])
        if self.baseline == "greedy":
            # After the samples' rewards: a reward function is never run twice at once.
            with tf.control_dependencies([prepared["rewards"]]):
                keys = keys[:: self.num_samples]
                ids = draw_ids(model, source_ids, samplers.Greedy(), keys, self.max_length)
                prepared["greedy_rewards"] = self.rewards(model, batch, ids, 1)[:, None]
        prepared["reference_log_probs"] = self._log_probs(self.reference, prepared)
        return prepared

    def loss(self, model: Generator, prepared: Batch, *, training: bool) -> tf.Tensor:
        log_probs = self._log_probs(model, prepared)
        surprise = -tf.stop_gradient(log_probs)
        kl = -surprise - prepared["reference_log_probs"]
        kl_weight = self._adapted_kl_weight(kl, training)
        # Each is an expectation under P, so the score-function estimator covers all three.
        returns = prepared["rewards"] + self.entropy_weight * surprise - kl_weight * kl
        lengths = tf.math.count_nonzero(prepared["sample_ids"] > END_ID, axis=1, dtype=tf.float32)
        logged = (prepared["rewards"], kl, surprise, lengths, kl_weight * tf.ones_like(kl))
        for log, values in zip(self.logs, logged, strict=False):
            log.update_state(tf.reshape(values, [-1]))
        return policy_gradient_loss(log_probs, self._advantages(returns, prepared, training))

    def get_config(self) -> dict[str, Any]:
        names = (
            "num_samples",
            "baseline",
            "kl_weight",
            "kl_target",
            "entropy_weight",
            "temperature",
            "max_length",
        )
        return {
            **super().get_config(),
            **{name: getattr(self, name) for name in names},
        }

    def _adapted_kl_weight(self, kl: tf.Tensor, training: bool) -> tf.Tensor:
        """A controller on the log of the weight. With the integral term of Ziegler et al. (2019)
        alone, the KL overshoots for most of a short run.
        """
        if self.kl_target is None:
            return tf.constant(self.kl_weight)
        miss = tf.clip_by_value(replicas.mean(kl) / self.kl_target - 1, -1, 1)
        miss = tf.where(tf.math.is_finite(miss), miss, 0.0)
        shift = tf.clip_by_value(self.kl_shift.value + _INTEGRAL_GAIN * miss, *_KL_SHIFT_RANGE)
        if training:
            self.kl_shift.assign(shift)
        return self.kl_weight * tf.exp(shift + _PROPORTIONAL_GAIN * miss)

    def _log_probs(self, model: Any, prepared: Batch) -> tf.Tensor:
        log_probs = model.token_log_probs(
            prepared["source_ids"],
            prepared["sample_ids"],
            temperature=self.temperature,
            allow_unknown=False,
        )
        return tf.reshape(tf.reduce_sum(log_probs, axis=1), [-1, self.num_samples])

    def _advantages(self, returns: tf.Tensor, prepared: Batch, training: bool) -> tf.Tensor:
        if self.baseline == "leave_one_out":
            return leave_one_out_advantages(returns)
        if self.baseline == "greedy":
            return returns - prepared["greedy_rewards"]
        if self.baseline == "none":
            return returns
        before = tf.identity(self.average.value)  # Of earlier batches only, or it would add bias.
        if training:
            after = _AVERAGE_DECAY * before + tf.stack([replicas.mean(returns), 1.0])
            self.average.assign(tf.where(tf.math.is_finite(after[0]), after, before))
        return returns - tf.math.divide_no_nan(before[0], before[1])
