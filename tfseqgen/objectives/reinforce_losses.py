"""REINFORCE and its baselines."""

from collections.abc import Callable

import tensorflow as tf

from tfseqgen.engine import replicas


def policy_gradient_loss(log_probs: tf.Tensor, advantages: tf.Tensor) -> tf.Tensor:
    """-mean((R - b) log P(x | h)), whose gradient estimates that of -E[R].

    Args:
        log_probs: of whole samples, under the distribution that drew them, [inputs, samples]
        advantages: R - b, which is held constant, [inputs, samples]
    """
    tf.debugging.assert_shapes([(log_probs, "IS"), (advantages, "IS")])
    return -tf.reduce_mean(tf.stop_gradient(advantages) * log_probs)


def leave_one_out_advantages(rewards: tf.Tensor) -> tf.Tensor:
    """R_k - mean of R_j over the other samples j of the same input, [inputs, samples]."""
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
    """-mean over the samples of sum_t (G_t - b_t) log P(x_t), with G_t = sum_k discount^k r_(t+k).

    Every REINFORCE is this one: they differ in their rewards and their baselines.

    Args:
        log_probs, rewards, mask: for each token, and 0 on padding, [samples, length]
        advantages_of: from the returns G to G - b, [samples, length] or [samples, 1]
    """
    tf.debugging.assert_shapes([(log_probs, "ST"), (rewards, "ST"), (mask, "ST")])
    returns = discounted_sums(rewards, discount)
    advantages = tf.stop_gradient(advantages_of(returns)) * mask
    return -tf.reduce_mean(tf.reduce_sum(advantages * log_probs, axis=1))


def discounted_sums(values: tf.Tensor, discount: float) -> tf.Tensor:
    """sum_k discount^k value_(t+k) at each position t of [samples, length]."""
    positions = tf.range(tf.shape(values)[1], dtype=tf.float32)
    delays = positions[:, None] - positions
    return values @ tf.where(delays >= 0, discount ** tf.abs(delays), 0.0)


def position_advantages(returns: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """G_t less the mean G_t of the other rows that are as long, which adds no bias."""
    sums = replicas.total(tf.reduce_sum(returns, axis=0))
    counts = replicas.total(tf.reduce_sum(mask, axis=0))
    return returns - tf.math.divide_no_nan(sums - returns, counts - 1)
