from typing import Any, Self

import keras
import tensorflow as tf

from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.objectives.policy_gradient import PolicyGradient
from tfseqgen.objectives.python_reward import PythonReward
from tfseqgen.rewards import Reward, WeightedSum
from tfseqgen.rewards.saving import deserialize_reward, serialize_reward
from tfseqgen.text.batching import Batch


@keras.saving.register_keras_serializable(package="tfseqgen")
class Reinforce(PolicyGradient):
    """Maximises E[R] + entropy_weight * H(P) - kl_weight * KL(P || P at the start), by sampling.

    It logs means over the samples: `reward`, `kl` and `entropy` (in nats for a whole output), and
    `length` in tokens. Samples are drawn and scored without dropout.

    Args:
        reward: a function from `rewards.Samples` to one number for each sample, or a `RewardModel`.
        num_samples: outputs drawn for each input in each step.
        baseline: what a sample's reward is measured against. "leave_one_out": the other samples of
            its input. "greedy": the greedy output (self-critical). "moving_average": earlier
            batches. "none": zero.
        kl_weight: the penalty for drifting from the model as it was when the trainer was made.
        kl_target: in nats for a whole output. With one, the penalty adapts to hold the KL there,
            from `kl_weight` or else 0.2, and is logged as `kl_weight`.
        entropy_weight: a bonus for varied outputs.
        temperature: of the distribution P that is sampled, scored and optimised.
        max_length: a limit on the samples' tokens, below the model's own.
    """

    def __init__(self, reward: Reward, **settings: Any) -> None:
        super().__init__(**settings)
        if not callable(reward) or isinstance(reward, type):
            raise InputError(
                f"reward must be a function or one such as rewards.Bleu(), not {reward!r}"
            )
        self.needs_targets = self.needs_pairs = getattr(reward, "needs_references", False)
        # Held here so that their weights are saved with the trainer.
        self.reward_models = _models_in(reward)
        self._reward = PythonReward(reward)

    def rewards(self, model: Generator, batch: Batch, ids: tf.Tensor, each: int) -> tf.Tensor:
        columns = {"sources": "source", "references": "target"}
        texts = {name: tf.repeat(batch[x], each) for name, x in columns.items() if x in batch}
        sources = texts["sources"] if model.copies else None
        outputs = model.target_tokenizer.decode_tensor(ids, sources=sources)
        return self._reward(outputs=outputs, **texts)

    def take_error(self) -> BaseException | None:
        error, self._reward.error = self._reward.error, None
        return error

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "reward": serialize_reward(self._reward.function)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**{**config, "reward": deserialize_reward(config["reward"])})


def _models_in(reward: Reward) -> list[keras.Model]:
    if isinstance(reward, WeightedSum):
        return [model for term, _ in reward.terms for model in _models_in(term)]
    return [reward] if isinstance(reward, keras.Model) else []
