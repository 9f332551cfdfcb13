"""The base class of the losses on a model's own samples."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batch
from tfseqgen.data.examples import Examples
from tfseqgen.data.prompts import unpack
from tfseqgen.data.tables.records import as_columns
from tfseqgen.errors import InputError, require_count, require_positive
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward, Samples, check_function, masked_scores
from tfseqgen.generation.scorers.reconstructor import Reconstructor
from tfseqgen.generation.scorers.reward_model import RewardModel
from tfseqgen.objectives.objective import WITH_OWN_TARGETS, Objective
from tfseqgen.objectives.options import NUM_SAMPLES
from tfseqgen.objectives.rollout import Rollout, Sampling
from tfseqgen.rewards.reward import attach_reward, deserialize_reward, serialize_reward
from tfseqgen.rewards.weighted_sum import terms_of

# An objective's samples by the name of their rollout, as tensors or arrays that can pass from one
# graph to another: `ids`, `recorded` and, for a Python reward, `texts` and then `scores` and
# `is_scored`.
Draws = dict[str, dict[str, Any]]


def sample_texts(
    model: Generator, batch: Mapping[str, Any], ids: tf.Tensor, num_samples: int
) -> dict[str, tf.Tensor]:
    """Return the fields of `Samples` as string tensors.

    The columns are a record for each row, and `prompts` are the sources, packed with their roles.
    """
    fields = {"source": "sources", "target": "references", "record": "columns", "prompt": "prompts"}
    texts = {
        field: tf.repeat(batch[name], num_samples)
        for name, field in fields.items()
        if name in batch
    }
    return {**texts, "outputs": model.decode_outputs(ids, texts.get("sources"))}


@dataclasses.dataclass(frozen=True)
class PythonReward:
    """Holds a reward out of the sight of Keras, which would store a reward model under it."""

    function: Reward

    def score(self, texts: Mapping[str, np.ndarray]) -> np.ma.MaskedArray:
        """Return each sample's reward, from the arrays that `sample_texts` gives."""
        fields = {name: [*map(unpack, column)] for name, column in texts.items()}
        if "prompts" in fields:
            fields["sources"] = fields.pop("prompts")
        samples = Samples(columns=as_columns(fields.pop("columns", None)), **fields)
        return masked_scores(self.function, samples)


class RolloutObjective(Objective):
    """The base of the losses on the model's own samples.

    For each batch the trainer draws samples, scores them, and takes `updates` steps on them. `loss`
    finds them in `prepared["rollout"]`, as a `Rollout`.

    Args:
        reward: a function from `rewards.Samples` to one number for each sample, or a `RewardModel`.
            A subclass that works its rewards out from tensors defines `rewards` instead.
        num_samples: outputs drawn for each input in each step.
        temperature: of the distribution that is sampled, scored and optimised. By default
            `default_temperature` chooses it, when the trainer is first given data.
        max_length: a limit on the samples' tokens, below the model's own.

    Attributes:
        updates: how many optimizer steps the trainer takes on each rollout.
        needs_reward: whether the constructor refuses None for the `reward`.
    """

    updates = 1
    needs_reward = False

    def __init__(
        self,
        reward: Reward | None = None,
        *,
        num_samples: int = NUM_SAMPLES,
        temperature: float | None = None,
        max_length: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_samples = require_count("num_samples", num_samples)
        if temperature is not None:
            temperature = require_positive("temperature", temperature)
        self.temperature = temperature
        self.max_length = None if max_length is None else require_count("max_length", max_length)
        has_reward = reward is not None or self.needs_reward
        self.python_reward = PythonReward(check_reward(reward)) if has_reward else None
        if getattr(reward, "needs_references", False):
            self.takes = tuple(kind for kind in self.takes if kind in WITH_OWN_TARGETS)
        # Held here so that their weights are saved with the trainer.
        self.reward_models = [term for term in terms_of(reward) if isinstance(term, keras.Model)]

    @property
    def weights_to_train(self) -> list[keras.Variable]:
        fixed = {id(weight) for model in self.reward_models for weight in model.weights}
        return [weight for weight in self.trainable_weights if id(weight) not in fixed]

    def check_examples(self, examples: Examples) -> None:
        super().check_examples(examples)
        # Not when it is made, since a stored trainer must open whatever its reward.
        for reward_model in self.reward_models:
            if isinstance(reward_model, RewardModel | Reconstructor):
                reward_model.require_above_chance()

    # Defaults.

    def adapt_to_model(self, model: Generator) -> None:
        if self.python_reward is not None:
            attach_reward(self.python_reward.function, model)

    def adapt_to_examples(self, model: Generator, examples: Examples) -> None:
        if self.temperature is None:
            self.temperature = self.default_temperature(model, examples)

    def default_temperature(self, model: Generator, examples: Examples) -> float:
        """Return the temperature for an objective that was given none."""
        return 1.0

    # For subclasses to override.

    def samplings(self, *, training: bool) -> dict[str, Sampling]:
        """Return how to draw each rollout that a step needs, by its key in `prepared`."""
        assert self.temperature is not None, "adapt_to_examples comes first"
        sampling = Sampling(
            num_samples=self.num_samples, temperature=self.temperature, max_length=self.max_length
        )
        return {"rollout": sampling}

    def record(self, model: Generator, rollout: Rollout) -> dict[str, tf.Tensor]:
        """Return what must stay through all updates as it was at the draw: `Rollout.recorded`."""
        return {}

    def observe_scores(self, scores: np.ndarray) -> None:
        """Look at the `reward` of each sample of a training step. Called in Python."""

    def update_discriminator(
        self, model: Generator, batch: Batch, rollout: Rollout, *, training: bool
    ) -> Rollout:
        """Train a network that judges the samples, if there is one, before the model's update.

        Returns the rollout, with that network's scores as its rewards.
        """
        return rollout

    def rewards(
        self, model: Generator, batch: Batch, rollout: Rollout, *, training: bool
    ) -> tf.Tensor:
        """Return a reward for each sample [samples], or for each token [samples, length].

        By default they are those of the `reward`.
        """
        if self.python_reward is None:
            raise InputError(f"{type(self).__name__} needs a reward, or a `rewards` of its own")
        return rollout.rewards

    # The trainer's three stages: sample, score, and what each update learns from.

    def draw(self, model: Generator, batch: Batch, key: tf.Tensor, *, training: bool) -> Draws:
        """Sample the outputs of each rollout."""
        draws: Draws = {}
        for name, sampling in self.samplings(training=training).items():
            ids = sampling.draw(model, model.condition(batch), key)
            rollout = self.rollout(model, batch, sampling, key, {"ids": ids})
            draws[name] = {"ids": ids, "recorded": self.record(model, rollout)}
            if self.python_reward is not None:
                draws[name]["texts"] = sample_texts(model, batch, ids, sampling.num_samples)
        return draws

    def score(self, draws: Draws, *, training: bool, is_spare: bool = False) -> None:
        """Replace the texts in `draws`, which are arrays by now, with the `reward`'s scores.

        Args:
            is_spare: the samples are a spare replica's, and count for nothing.
        """
        if self.python_reward is None:
            return
        samplings = self.samplings(training=training)
        for name, drawn in draws.items():
            texts = drawn.pop("texts")
            if is_spare:
                drawn["scores"] = np.zeros(len(drawn["ids"]), np.float32)
                drawn["is_scored"] = np.ones(len(drawn["ids"]), bool)
                continue
            scores = self.python_reward.score(texts)
            groups = scores.reshape(-1, samplings[name].num_samples)
            filled = np.where(groups.mask, groups.mean(axis=1, keepdims=True).filled(0), groups)
            drawn["scores"], drawn["is_scored"] = filled.ravel().astype(np.float32), ~scores.mask
            if training:
                self.observe_scores(drawn["scores"])

    def with_rollouts(
        self, model: Generator, batch: Batch, key: tf.Tensor, draws: Draws, *, training: bool
    ) -> Batch:
        """Return the batch with a `Rollout` for each of the scored `draws`, for `prepare`."""
        rollouts = {}
        for name, sampling in self.samplings(training=training).items():
            rollout = self.rollout(model, batch, sampling, key, draws[name])
            rollout = self.update_discriminator(model, batch, rollout, training=training)
            rewards = self.rewards(model, batch, rollout, training=training)
            rollouts[name] = rollout.with_rewards(rewards)
        return batch.replace(**rollouts)

    def rollout(
        self,
        model: Generator,
        batch: Mapping[str, Any],
        sampling: Sampling,
        key: tf.Tensor,
        drawn: Mapping[str, Any],
    ) -> Rollout:
        """Make a `Rollout` of the `ids` in `drawn`, with its `scores` and `recorded` if any."""
        rollout = Rollout(
            ids=drawn["ids"],
            rewards=tf.zeros_like(drawn["ids"], tf.float32),
            has_score=drawn.get("is_scored"),
            condition=model.condition(batch).repeated(sampling.num_samples),
            sampling=sampling,
            step_key=key,
            policy=model,
            reference=self.reference,
            recorded=drawn.get("recorded", {}),
        )
        return rollout.with_rewards(drawn["scores"]) if "scores" in drawn else rollout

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
    """Return `reward`, or raise `InputError` if it cannot serve as one."""
    if isinstance(reward, Objective):
        raise InputError(f"{type(reward).__name__} is an objective, for a Trainer, and no reward")
    return check_function(reward)
