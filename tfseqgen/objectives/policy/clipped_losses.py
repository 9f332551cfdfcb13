"""The losses of GRPO and PPO, on tensors [samples, length] that are 0 on padding."""

import tensorflow as tf

from tfseqgen.objectives.policy.reinforce_losses import discounted_sums

_SMALLEST_DEVIATION = 1e-4


def clipped_loss(ratios: tf.Tensor, advantages: tf.Tensor, clip: float) -> tf.Tensor:
    """Compute the clipped surrogate loss of PPO and GRPO.

        L_t = -min(r_t A_t, clip(r_t, 1 - e, 1 + e) A_t)

    See "Proximal Policy Optimization Algorithms" (Schulman et al., 2017).

    Args:
        ratios: r, each token's probability now over that when it was drawn, [samples, length].
        advantages: A, [samples, length] or [samples, 1].
        clip: e, how far from 1 a ratio may go and still gain.

    Returns:
        Each token's loss, [samples, length].
    """
    clipped = tf.clip_by_value(ratios, 1 - clip, 1 + clip)
    return -tf.minimum(ratios * advantages, clipped * advantages)


def token_kl(ratios: tf.Tensor, log_probs: tf.Tensor, reference: tf.Tensor) -> tf.Tensor:
    """Estimate KL(policy || reference) at each sampled token.

        KL_t = r_t (exp(d_t) - d_t - 1),  d_t = log reference(y_t) - log policy(y_t)

    See "DeepSeekMath" (Shao et al., 2024), which leaves r out. The gradient is then that of the KL
    in the other direction.

    Args:
        ratios: r, as in `clipped_loss`, [samples, length].
        log_probs, reference: under the policy and under the reference model, [samples, length].

    Returns:
        Each token's estimate, [samples, length].
    """
    differences = reference - log_probs
    return ratios * (tf.math.expm1(differences) - differences)


def group_advantages(rewards: tf.Tensor, *, scaled: bool) -> tf.Tensor:
    """Compute GRPO's advantage of each sample within its group.

        A_k = R_k - mean_j R_j

    See "DeepSeekMath" (Shao et al., 2024).

    Args:
        rewards: [groups, samples].
        scaled: also divide by the group's standard deviation.

    Returns:
        The advantages, [groups, samples].
    """
    # Equal rewards must give exactly 0: Adam would blow a rounding error up to a full step.
    rewards -= rewards[:, :1]
    advantages = rewards - tf.reduce_mean(rewards, axis=1, keepdims=True)
    if not scaled:
        return advantages
    others = tf.cast(tf.shape(rewards)[1] - 1, rewards.dtype)
    deviations = tf.sqrt(tf.reduce_sum(advantages**2, axis=1, keepdims=True) / others)
    return advantages / (deviations + _SMALLEST_DEVIATION)


def generalized_advantages(rewards: tf.Tensor, values: tf.Tensor, gae_lambda: float) -> tf.Tensor:
    """Compute generalized advantage estimates (GAE), with no discount.

        A_t = sum_k lambda^k (r_(t+k) + V_(t+k+1) - V_(t+k))

    See "High-Dimensional Continuous Control Using Generalized Advantage Estimation" (Schulman et
    al., 2016).

    Args:
        rewards, values: r and V for each token, and 0 on padding, [samples, length].
        gae_lambda: from 0, which trusts the values, to 1, which is unbiased.

    Returns:
        The advantages, [samples, length].
    """
    deltas = rewards + tf.pad(values[:, 1:], [[0, 0], [0, 1]]) - values
    return discounted_sums(deltas, gae_lambda)
