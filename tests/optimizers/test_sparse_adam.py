import keras
import numpy as np
import tensorflow as tf

from tfseqgen.optimizers import SparseAdam

ROWS = np.array([[1, -2], [3, 0.5], [-4, 1]], np.float32)


def after_steps(optimizer, gradient, name):
    variable = keras.Variable(np.zeros((3, 2), np.float32), name=name)
    for _ in range(3):
        optimizer.apply_gradients([(gradient, variable)])
    return variable.numpy()


def test_a_dense_gradient_gets_plain_adam():
    found = after_steps(SparseAdam(0.1), tf.constant(ROWS), "kernel")
    expected = after_steps(keras.optimizers.Adam(0.1), tf.constant(ROWS), "kernel")
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_repeated_rows_are_summed_and_other_rows_stay():
    found = after_steps(SparseAdam(0.1), tf.IndexedSlices(ROWS, tf.constant([2, 0, 2])), "table")
    summed = np.array([ROWS[1], ROWS[0] + ROWS[2]])
    expected = -0.3 * summed / np.sqrt(np.mean(summed**2, axis=1, keepdims=True))
    np.testing.assert_allclose(found[[0, 2]], expected, rtol=1e-4)
    assert not found[1].any()
