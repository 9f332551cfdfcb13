import numpy as np
import pytest
import tensorflow as tf

from tfseqgen import losses


def test_the_written_out_gradient_is_the_softmax_gradient():
    inputs = [tf.random.normal(shape) * 3 for shape in ([5, 4], [7, 4], [7])]
    targets, weights = tf.constant([0, 6, 6, 2, 1]), tf.random.normal([5])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        ours = losses.softmax_log_likelihood(*inputs, targets) * weights
        logits = inputs[0] @ tf.transpose(inputs[1]) + inputs[2]
        plain = -tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits) * weights
    np.testing.assert_allclose(ours, plain, atol=1e-4)
    for pair in zip(tape.gradient(ours, inputs), tape.gradient(plain, inputs), strict=True):
        np.testing.assert_allclose(*pair, atol=1e-4)


# Two slices, three of unequal widths, and the most slices, each wider than usual.
@pytest.mark.parametrize("size", [2049, 5000, 33_001])
def test_the_gradient_is_the_same_over_several_slices(size):
    inputs = [tf.random.normal(shape, dtype=tf.float64) for shape in ([6, 4], [size, 4], [size])]
    hidden, table, bias = inputs
    targets = tf.constant([0, size // 2 - 1, size // 2, 2048, size - 1, size - 1])
    weights = tf.random.normal([6], dtype=tf.float64)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        ours = losses.softmax_log_likelihood(hidden, table, bias, targets) * weights
        log_probs = tf.nn.log_softmax(hidden @ tf.transpose(table) + bias)
        plain = tf.gather(log_probs, targets, batch_dims=1) * weights
    np.testing.assert_allclose(ours, plain, rtol=1e-9)
    for pair in zip(tape.gradient(ours, inputs), tape.gradient(plain, inputs), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-7, atol=1e-14)


def test_leave_one_out():
    advantages = losses.leave_one_out_advantages(tf.constant([[1.0, 2.0, 6.0], [0.1, 0.1, 0.1]]))
    assert advantages.numpy().tolist() == [[-3, -1.5, 4.5], [0, 0, 0]]
