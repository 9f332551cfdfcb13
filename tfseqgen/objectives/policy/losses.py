"""The equations of REINFORCE, GRPO and PPO, on tensors that are 0 on padding."""

from collections.abc import Callable

import tensorflow as tf

from tfseqgen.engine import replicas

_SMALLEST_DEVIATION = 1e-4


def leave_one_out_advantages(rewards: tf.Tensor, is_scored: tf.Tensor | None = None) -> tf.Tensor:
    """Compute each sample's advantage over the other samples of its input (RLOO).

        A_k = R_k - mean_(j != k) R_j

    See "Buy 4 REINFORCE Samples, Get a Baseline for Free!" (Kool et al., 2019).

    Args:
        rewards: [inputs, samples], with two or more samples.
        is_scored: False for a sample that has no advantage and is in no baseline.

    Returns:
        The advantages, [inputs, samples].
    """
    tf.debugging.assert_rank(rewards, 2)
    deviations, counts = _deviations(rewards, is_scored)
    return deviations * tf.math.divide_no_nan(counts, counts - 1)


def reinforce_loss(
    log_probs: tf.Tensor,
    rewards: tf.Tensor,
    mask: tf.Tensor,
    advantages_of: Callable[[tf.Tensor], tf.Tensor],
    *,
    discount: float = 1.0,
) -> tf.Tensor:
    """Compute the REINFORCE loss, whose gradient estimates that of -E[sum_t r_t].

        L = -mean_samples sum_t (G_t - b_t) log P(y_t),  G_t = sum_k discount^k r_(t+k)

    See "Simple Statistical Gradient-Following Algorithms for Connectionist Reinforcement Learning"
    (Williams, 1992).

    Args:
        log_probs: of each token, under the distribution that drew it, [samples, length].
        rewards: for each token, [samples, length]. A whole sample's stands on its last token.
        mask: 1 for a token and 0 for padding, [samples, length].
        advantages_of: maps the returns G to G - b, [samples, length] or [samples, 1]. No gradient
            passes through it.
        discount: the share of the next token's return that a token is credited with.

    Returns:
        The loss, a scalar.
    """
    tf.debugging.assert_shapes([(log_probs, "ST"), (rewards, "ST"), (mask, "ST")])
    returns = discounted_sums(rewards, discount)
    advantages = tf.stop_gradient(advantages_of(returns)) * mask
    return -tf.reduce_mean(tf.reduce_sum(advantages * log_probs, axis=1))


def discounted_sums(values: tf.Tensor, discount: float) -> tf.Tensor:
    """Compute sum_k discount^k value_(t+k) at each position t of [samples, length]."""
    positions = tf.range(tf.shape(values)[1], dtype=tf.float32)
    delays = positions[:, None] - positions
    return values @ tf.where(delays >= 0, discount ** tf.abs(delays), 0.0)


def position_advantages(returns: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Subtract from each G_t the mean G_t of the other rows that reach t. That adds no bias."""
    sums = replicas.total(tf.reduce_sum(returns, axis=0))
    counts = replicas.total(tf.reduce_sum(mask, axis=0))
    return returns - tf.math.divide_no_nan(sums - returns, counts - 1)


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


def group_advantages(
    rewards: tf.Tensor, is_scored: tf.Tensor | None = None, *, scaled: bool
) -> tf.Tensor:
    """Compute GRPO's advantage of each sample within its group.

        A_k = R_k - mean_j R_j

    See "DeepSeekMath" (Shao et al., 2024).

    Args:
        rewards: [groups, samples].
        is_scored: False for a sample that has no advantage and is in no mean.
        scaled: also divide by the group's standard deviation.

    Returns:
        The advantages, [groups, samples].
    """
    advantages, counts = _deviations(rewards, is_scored)
    if not scaled:
        return advantages
    others = tf.maximum(counts - 1, 1)
    deviations = tf.sqrt(tf.reduce_sum(advantages**2, axis=1, keepdims=True) / others)
    return advantages / (deviations + _SMALLEST_DEVIATION)


def scaled_nats(rewards: tf.Tensor) -> tf.Tensor:
    """Put rewards that are log-probabilities or log-odds on one scale, within each group.

        R'_k = (R_k - mean_j R_j) / (deviation_j R_j + 1)

    One sample may lie twenty nats below its group, and would then drown the batch's other groups.
    The 1 keeps differences of a fraction of a nat as small as they are.

    Args:
        rewards: [groups, samples].

    Returns:
        The scaled rewards, [groups, samples].
    """
    deviations, _ = _deviations(rewards, None)
    return deviations / (tf.math.reduce_std(deviations, axis=1, keepdims=True) + 1)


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


def _deviations(rewards: tf.Tensor, is_scored: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
    """Return each scored sample's reward less its group's mean, and the groups' counts of them."""
    weights = tf.ones_like(rewards) if is_scored is None else tf.cast(is_scored, rewards.dtype)
    counts = tf.reduce_sum(weights, axis=1, keepdims=True)
    # Equal rewards must give exactly 0: Adam would blow a rounding error up to a full step.
    rewards -= tf.gather(rewards, tf.argmax(weights, axis=1), batch_dims=1)[:, None]
    means = tf.math.divide_no_nan(tf.reduce_sum(rewards * weights, axis=1, keepdims=True), counts)
    return (rewards - means) * weights, counts
