import keras
import numpy as np
import pytest
import tensorflow as tf

from tfseqgen.optimizers.muon import Muon, orthogonalize


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
@pytest.mark.parametrize("scale", [1e-8, 1e4])
def test_orthogonalizing_keeps_the_singular_vectors(shape, scale):
    matrix = tf.random.normal(shape) * scale
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    core = left.T @ orthogonalize(matrix).numpy() @ right.T
    np.testing.assert_allclose(core, np.diag(np.diag(core)), atol=1e-4)
    assert np.all((np.diag(core) > 0.6) & (np.diag(core) < 1.3))


def test_a_zero_gradient_moves_nothing():
    assert not orthogonalize(tf.zeros([3, 4])).numpy().any()


def test_other_weights_get_adam():
    ours, theirs = keras.Variable([1.0, 2.0], name="bias"), keras.Variable([1.0, 2.0])
    muon, adam = Muon(0.1), keras.optimizers.Adam(0.1, beta_2=0.98, epsilon=1e-8)
    for gradient in tf.random.normal([5, 2]):
        muon.apply([gradient], [ours])
        adam.apply([gradient], [theirs])
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-5)
