"""Pure functions of tensors, one equation each."""

from tfseqgen.generation.gan_losses import discriminator_loss, generator_loss, gradient_penalty
from tfseqgen.generation.preference_loss import bradley_terry_loss
from tfseqgen.objectives.reinforce_losses import leave_one_out_advantages, policy_gradient_loss
from tfseqgen.ops.softmax import softmax_log_likelihood

__all__ = [
    "bradley_terry_loss",
    "discriminator_loss",
    "generator_loss",
    "gradient_penalty",
    "leave_one_out_advantages",
    "policy_gradient_loss",
    "softmax_log_likelihood",
]
