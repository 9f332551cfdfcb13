"""Pure functions of tensors, one equation each."""

from tfseqgen.losses.likelihood import softmax_log_likelihood
from tfseqgen.losses.policy_gradient import leave_one_out_advantages, policy_gradient_loss

__all__ = ["leave_one_out_advantages", "policy_gradient_loss", "softmax_log_likelihood"]
