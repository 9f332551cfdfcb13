import copy
from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batch
from tfseqgen.errors import InputError, require_count, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward, check_function
from tfseqgen.objectives.objective import WITH_OWN_TARGETS, Objective, Prepared
from tfseqgen.objectives.python_reward import PythonReward, sample_texts
from tfseqgen.objectives.rollout import Rollout, Sampling
from tfseqgen.rewards import WeightedSum
from tfseqgen.rewards.saving import deserialize_reward, serialize_reward


class RolloutObjective(Objective):
    """The base of the losses on the model's own samples.

    The trainer draws a `Rollout` in each step, and `loss` finds it in `prepared["rollout"]`.

    Args:
        reward: a function from `rewards.Samples` to one number for each sample, or a `RewardModel`.
            A subclass that works its rewards out from tensors defines `rewards` instead.
        num_samples: outputs drawn for each input in each step.
        temperature: of the distribution that is sampled, scored and optimised.
        max_length: a limit on the samples' tokens, below the model's own.

    Attributes:
        updates: how many optimizer steps the trainer takes on each rollout.
    """

    updates = 1

    def __init__(
        self,
        reward: Reward | None = None,
        *,
        num_samples: int = 4,
        temperature: float = 1.0,
        max_length: int | None = None,
        weight: float = 1.0,
        to: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight=weight, to=to, **kwargs)
        self.num_samples = require_count("num_samples", num_samples)
        self.temperature = require_positive("temperature", temperature)
        self.max_length = None if max_length is None else require_count("max_length", max_length)
        self.python_reward = None if reward is None else PythonReward(check_reward(reward))
        if getattr(reward, "needs_references", False):
            self.takes = tuple(each for each in self.takes if each in WITH_OWN_TARGETS)
        # Held here so that their weights are saved with the trainer.
        self.reward_models = _models_in(reward)

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        fixed = {id(weight) for model in self.reward_models for weight in model.weights}
        return [weight for weight in self.trainable_weights if id(weight) not in fixed]

    def samplings(self, *, training: bool) -> dict[str, Sampling]:
        """The rollouts that a step needs, by their keys in `prepared`."""
        sampling = Sampling(
            num_samples=self.num_samples, temperature=self.temperature, max_length=self.max_length
        )
        return {"rollout": sampling}

    def rewards(
        self, model: Generator, batch: Batch, rollout: Rollout, *, training: bool
    ) -> tf.Tensor:
        """For each sample [samples], or each token [samples, length]. By default the `reward`'s."""
        if self.python_reward is None:
            raise InputError(f"{type(self).__name__} needs a reward, or a `rewards` of its own")
        return rollout.rewards

    def record(self, model: Generator, rollout: Rollout) -> dict[str, tf.Tensor]:
        """What must stay as it was at the draw through all updates, for `Rollout.recorded`."""
        return {}

    def see_scores(self, scores: np.ndarray) -> None:
        """Called in Python with the reward of each sample of a training step."""

    def rollout(
        self,
        model: Generator,
        batch: Mapping[str, Any],
        sampling: Sampling,
        key: tf.Tensor,
        drawn: Mapping[str, Any] | None = None,
    ) -> Rollout:
        """From the `ids` and `scores` that are `drawn` already, or else from new samples."""
        condition = model.condition(batch).repeated(1)
        ids = sampling.draw(model, condition, key) if drawn is None else drawn["ids"]
        rollout = Rollout(
            ids=ids,
            rewards=tf.zeros_like(ids, tf.float32),
            condition=condition.repeated(sampling.num_samples),
            sampling=sampling,
            step_key=key,
            policy=model,
            reference=self.reference,
            recorded={} if drawn is None else drawn.get("recorded", {}),
        )
        if drawn is not None:
            return rollout.with_rewards(drawn["scores"])
        if self.python_reward is None:
            return rollout
        texts = sample_texts(model, batch, ids, sampling.num_samples)
        return rollout.with_rewards(self.python_reward.score_in_graph(texts))

    def prepare(
        self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool
    ) -> Prepared:
        """Gives each rollout its rewards. Where no trainer has drawn one, it draws its own."""
        prepared = copy.copy(batch)
        for name, sampling in self.samplings(training=training).items():
            rollout = batch[name] if name in batch else self.rollout(model, batch, sampling, key)
            rewards = self.rewards(model, batch, rollout, training=training)
            prepared[name] = rollout.with_rewards(rewards)
        return prepared

    def take_error(self) -> BaseException | None:
        if self.python_reward is None:
            return None
        error, self.python_reward.error = self.python_reward.error, None
        return error

    def get_config(self) -> dict[str, Any]:
        config = {
            **super().get_config(),
            "num_samples": self.num_samples,
            "temperature": self.temperature,
            "max_length": self.max_length,
        }
        if self.python_reward is not None:
            config["reward"] = serialize_reward(self.python_reward.function)
        return config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        if "reward" in config:
            config = {**config, "reward": deserialize_reward(config["reward"])}
        return cls(**config)


def check_reward(reward: Any) -> Reward:
    if isinstance(reward, Objective):
        raise InputError(f"{type(reward).__name__} is an objective, for a Trainer, and no reward")
    return check_function(reward)


def _models_in(reward: Reward | None) -> list[keras.Model]:
    if isinstance(reward, WeightedSum):
        return [model for term, _ in reward.terms for model in _models_in(term)]
    return [reward] if isinstance(reward, keras.Model) else []
