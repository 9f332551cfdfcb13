"""Pure functions of tensors, one equation each."""

from tfseqgen.losses.adversarial import discriminator_loss, generator_loss, gradient_penalty
from tfseqgen.losses.likelihood import softmax_log_likelihood
from tfseqgen.losses.policy_gradient import leave_one_out_advantages, policy_gradient_loss
from tfseqgen.losses.preference import bradley_terry_loss

__all__ = [
    "bradley_terry_loss",
    "discriminator_loss",
    "generator_loss",
    "gradient_penalty",
    "leave_one_out_advantages",
    "policy_gradient_loss",
    "softmax_log_likelihood",
]
