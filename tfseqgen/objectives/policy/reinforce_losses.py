"""REINFORCE and its baselines."""

from collections.abc import Callable

import tensorflow as tf

from tfseqgen.engine import replicas


def leave_one_out_advantages(rewards: tf.Tensor) -> tf.Tensor:
    """Compute each sample's advantage over the other samples of its input (RLOO).

        A_k = R_k - mean_(j != k) R_j

    See "Buy 4 REINFORCE Samples, Get a Baseline for Free!" (Kool et al., 2019).

    Args:
        rewards: [inputs, samples], with two or more samples.

    Returns:
        The advantages, [inputs, samples].
    """
    tf.debugging.assert_rank(rewards, 2)
    # Equal rewards must give exactly 0: Adam would blow a rounding error up to a full step.
    rewards -= rewards[:, :1]
    others = tf.cast(tf.shape(rewards)[1] - 1, rewards.dtype)
    return rewards - (tf.reduce_sum(rewards, axis=1, keepdims=True) - rewards) / others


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
