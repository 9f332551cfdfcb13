from typing import Unpack

import keras

from tfseqgen.generation.samples import Reward
from tfseqgen.objectives.policy.policy_gradient import PolicyGradient, PolicyGradientOptions
from tfseqgen.objectives.rollout_objective import check_reward


@keras.saving.register_keras_serializable(package="tfseqgen")
class Reinforce(PolicyGradient):
    """Maximises E[R] + entropy_weight * H(P) - kl_weight * KL(P || P at the start), by sampling.

    It logs means over the samples: `reward`, `kl` and `entropy` (in nats for a whole output), and
    `length` in tokens. Samples are drawn and scored without dropout.

    The defaults of the KL penalty, the temperature, the trainer's learning rate and its likelihood
    weight follow the reward and the model's backbone. `Trainer.settings` shows them.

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

    def __init__(self, reward: Reward, **settings: Unpack[PolicyGradientOptions]) -> None:
        super().__init__(check_reward(reward), **settings)
