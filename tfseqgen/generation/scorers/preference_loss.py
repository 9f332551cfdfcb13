"""Learning from choices between two replies."""

import tensorflow as tf


def bradley_terry_loss(chosen: tf.Tensor, rejected: tf.Tensor) -> tf.Tensor:
    """Return -log sigmoid(r(chosen) - r(rejected)), for each pair of rewards, [pairs].

    With r = beta log(P / P at the start) it is the loss of DPO (Rafailov et al., 2023).
    """
    tf.debugging.assert_shapes([(chosen, "P"), (rejected, "P")])
    return tf.nn.softplus(rejected - chosen)
