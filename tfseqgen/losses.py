"""The objectives' losses, as pure functions of tensors: one equation each."""

from tfseqgen.generation.scorers.gan_losses import (
    discriminator_loss,
    generator_loss,
    gradient_penalty,
)
from tfseqgen.generation.scorers.preference_loss import bradley_terry_loss
from tfseqgen.objectives.policy.losses import (
    clipped_loss,
    generalized_advantages,
    group_advantages,
    leave_one_out_advantages,
    reinforce_loss,
    token_kl,
)
from tfseqgen.ops.softmax import softmax_log_likelihood

__all__ = [
    "bradley_terry_loss",
    "clipped_loss",
    "discriminator_loss",
    "generalized_advantages",
    "generator_loss",
    "gradient_penalty",
    "group_advantages",
    "leave_one_out_advantages",
    "reinforce_loss",
    "softmax_log_likelihood",
    "token_kl",
]
