"""REINFORCE and its baselines."""

import tensorflow as tf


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
