"""Samples and noise inside a training step, and all that a loss reads of the samples."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Self

import tensorflow as tf

from tfseqgen import samplers
from tfseqgen.data.ids import END_ID, PADDING_ID
from tfseqgen.engine import replicas
from tfseqgen.errors import InputError
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.generator import Generator
from tfseqgen.ops.gradients import without_gradients
from tfseqgen.ops.keys import mix_keys
from tfseqgen.samplers import Sampler


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sampling:
    """How a rollout is drawn.

    Attributes:
        turn: tells apart the draws of an objective that makes several alike in one step.
    """

    num_samples: int
    temperature: float
    max_length: int | None = None
    is_greedy: bool = False
    turn: tf.Tensor | int | None = None

    def noise_key(self, step_key: tf.Tensor) -> tf.Tensor:
        return step_key if self.turn is None else mix_keys(tf.reshape(step_key, [1]), self.turn)[0]

    def draw(self, model: Generator, condition: Condition, step_key: tf.Tensor) -> tf.Tensor:
        """Sample padded ids, with `num_samples` consecutive rows for each condition."""
        sampler = (
            samplers.Greedy() if self.is_greedy else samplers.Random(temperature=self.temperature)
        )
        condition = condition.repeated(self.num_samples)
        ids = draw_ids(model, condition, sampler, self.noise_key(step_key), self.max_length)
        return replicas.pad_to_widest(ids)  # A baseline may pool each position over the replicas.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rollout:
    """The samples of one step. Each prompt has `num_samples` of them, in consecutive rows.

    Every tensor is [samples, length], with 0 on padding, and carries no gradient. Samples are drawn
    and scored at one temperature, with no dropout and no unknown token.

    Attributes:
        ids: with the end token, if one came.
        mask: 1 for a token and 0 for padding.
        log_probs: under the distribution that drew them.
        reference_log_probs: under the reference model, for an objective that `needs_reference`.
        rewards: for each token. A reward for a whole sample stands on its last token.
        condition: the prompts, as a model's `token_log_probs` takes them.
        recorded: what the objective's `record` took when the samples were drawn.
        has_score: [samples], from a Python reward. A loss reads `is_scored`.
    """

    ids: tf.Tensor
    rewards: tf.Tensor
    condition: Condition
    sampling: Sampling
    step_key: tf.Tensor
    policy: Generator
    reference: Generator | None
    recorded: Mapping[str, tf.Tensor] = dataclasses.field(default_factory=dict)
    has_score: tf.Tensor | None = None

    @property
    def num_samples(self) -> int:
        return self.sampling.num_samples

    @property
    def mask(self) -> tf.Tensor:
        return tf.cast(tf.not_equal(self.ids, PADDING_ID), tf.float32)

    @property
    def is_scored(self) -> tf.Tensor:
        """False for each sample that got None. Its reward is the mean of its prompt's others."""
        if self.has_score is None:
            return tf.ones(tf.shape(self.ids)[:1], tf.bool)
        return tf.convert_to_tensor(self.has_score)

    @property
    def lengths(self) -> tf.Tensor:
        """The length of each sample, in tokens before the end token."""
        return tf.math.count_nonzero(self.ids > END_ID, axis=1, dtype=tf.float32)

    # Each of these two costs a pass of a model, so it is made only for a loss that reads it.

    @functools.cached_property
    def log_probs(self) -> tf.Tensor:
        if "log_probs" in self.recorded:
            return self.recorded["log_probs"]
        return tf.stop_gradient(self.log_probs_under(self.policy))

    @functools.cached_property
    def reference_log_probs(self) -> tf.Tensor:
        if "reference_log_probs" in self.recorded:
            return self.recorded["reference_log_probs"]
        if self.reference is None:
            raise InputError(
                "to read reference_log_probs, an objective sets needs_reference = True"
            )
        return tf.stop_gradient(self.log_probs_under(self.reference))

    def both_log_probs(self) -> dict[str, tf.Tensor]:
        """Return the policy's and the reference's log-probabilities, for `record`."""
        return {"log_probs": self.log_probs, "reference_log_probs": self.reference_log_probs}

    def log_probs_under(self, model: Generator) -> tf.Tensor:
        """Return each token's log-probability under `model`, with its gradient.

        That of a token which the sampler had to write, such as a language's, is 0.
        """
        log_probs = model.token_log_probs(
            self.condition, self.ids, temperature=self.sampling.temperature, allow_unknown=False
        )
        rules = self.policy.preprocessor.sampling_rules
        return log_probs if rules is None else tf.where(rules.are_forced(self.ids), 0.0, log_probs)

    def by_prompt(self, values: tf.Tensor) -> tf.Tensor:
        """Total the values of each sample, or of its tokens, as [prompts, num_samples]."""
        if values.shape.rank == 2:
            values = tf.reduce_sum(values, axis=1)
        return tf.reshape(values, [-1, self.num_samples])

    def with_rewards(self, rewards: tf.Tensor) -> Self:
        """Return a copy with a reward for each token, [samples, length], or sample, [samples]."""
        rewards = tf.stop_gradient(tf.cast(rewards, tf.float32))
        if rewards.shape.rank == 1:
            last = tf.math.count_nonzero(self.ids, axis=1, dtype=tf.int32) - 1
            rewards = tf.one_hot(last, tf.shape(self.ids)[1]) * rewards[:, None]
        return dataclasses.replace(self, rewards=rewards * self.mask)


@without_gradients()
def draw_ids(
    model: Generator,
    condition: Condition,
    sampler: Sampler,
    key: tf.Tensor,
    max_length: tf.Tensor | int | None = None,
) -> tf.Tensor:
    """Draw an output for each of the condition's rows, as ids padded to the longest."""
    # The same keys however the batch is shared among replicas.
    keys = mix_keys(replicas.row_numbers(condition.rows), key)
    limit = None if max_length is None else tf.minimum(max_length, model.max_length)
    rules = model.preprocessor.sampling_rules
    hypotheses = model.sample_ids(condition, sampler, keys, max_length=limit, rules=rules)
    return without_spare_padding(hypotheses.ids[:, 0])


def without_spare_padding(ids: tf.Tensor) -> tf.Tensor:
    """Cut padded ids to the length of their longest row."""
    return ids[:, : tf.reduce_max(tf.math.count_nonzero(ids, axis=1, dtype=tf.int32))]


def uniforms(shape: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
    """Draw uniform noise from a step's key. Each replica gets its own."""
    return tf.random.stateless_uniform(shape, replicas.own_seed(tf.stack([key, 0])))
