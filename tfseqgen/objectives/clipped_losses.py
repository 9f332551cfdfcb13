"""The losses of GRPO and PPO, on tensors [samples, length] that are 0 on padding."""

import tensorflow as tf

from tfseqgen.objectives.reinforce_losses import discounted_sums

_SMALLEST_DEVIATION = 1e-4


def clipped_loss(ratios: tf.Tensor, advantages: tf.Tensor, clip: float) -> tf.Tensor:
    """-min(r A, clip(r, 1 - e, 1 + e) A) for each token (Schulman et al., 2017)."""
    clipped = tf.clip_by_value(ratios, 1 - clip, 1 + clip)
    return -tf.minimum(ratios * advantages, clipped * advantages)


def token_kl(ratios: tf.Tensor, log_probs: tf.Tensor, reference: tf.Tensor) -> tf.Tensor:
    """r (exp(d) - d - 1), with d = log reference - log policy.

    Shao et al. (2024) leave r out. The gradient is then that of the KL in the other direction.
    """
    differences = reference - log_probs
    return ratios * (tf.math.expm1(differences) - differences)


def group_advantages(rewards: tf.Tensor, *, scaled: bool) -> tf.Tensor:
    """Each reward less its group's mean, [groups, samples]; if `scaled`, over its deviation."""
    # Equal rewards must give exactly 0: Adam would blow a rounding error up to a full step.
    rewards -= rewards[:, :1]
    advantages = rewards - tf.reduce_mean(rewards, axis=1, keepdims=True)
    if not scaled:
        return advantages
    others = tf.cast(tf.shape(rewards)[1] - 1, rewards.dtype)
    deviations = tf.sqrt(tf.reduce_sum(advantages**2, axis=1, keepdims=True) / others)
    return advantages / (deviations + _SMALLEST_DEVIATION)


def generalized_advantages(rewards: tf.Tensor, values: tf.Tensor, gae_lambda: float) -> tf.Tensor:
    """GAE (Schulman et al., 2016) with no discount: sum_k lambda^k delta_(t+k)."""
    deltas = rewards + tf.pad(values[:, 1:], [[0, 0], [0, 1]]) - values
    return discounted_sums(deltas, gae_lambda)
