"""REINFORCE and its baselines."""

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


def token_advantages(rewards: tf.Tensor, mask: tf.Tensor, discount: float) -> tf.Tensor:
    """G_t - b_t, where G_t = sum over k of discount^k r_(t+k), and 0 on padding.

    b_t is the mean G_t of the other rows that are as long, so a row's baseline adds no bias.

    Args:
        rewards: for each token, and 0 on padding, [rows, length]
        mask: 1 for a token and 0 for padding, [rows, length]
    """
    tf.debugging.assert_shapes([(rewards, "RT"), (mask, "RT")])
    positions = tf.range(tf.shape(rewards)[1], dtype=tf.float32)
    delays = positions[:, None] - positions
    returns = rewards @ tf.where(delays >= 0, discount ** tf.abs(delays), 0.0)
    sums, counts = (replicas.total(tf.reduce_sum(each, 0)) for each in (returns, mask))
    return (returns - tf.math.divide_no_nan(sums - returns, counts - 1)) * mask
