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


def newton_schulz(matrix):
    """Three rounds of the quintic on the singular values, which start with an 8-norm of 1."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    values /= np.linalg.norm(values, 8)
    for _ in range(3):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    return left * values @ right


@pytest.mark.parametrize("shape", [(4, 9), (9, 4)])
def test_a_kernel_moves_by_its_orthogonalized_nesterov_momentum(shape):
    generator = np.random.default_rng(0)
    expected, velocity = generator.normal(size=shape), np.zeros(shape)
    kernel = keras.Variable(expected, dtype="float32", name="kernel")
    muon = Muon(0.1, momentum=0.8)
    for gradient in generator.normal(size=(4, *shape)):
        muon.apply([tf.constant(gradient, tf.float32)], [kernel])
        velocity = 0.8 * velocity + gradient
        expected -= 0.1 * 0.2 * np.sqrt(max(shape)) * newton_schulz(0.8 * velocity + gradient)
        np.testing.assert_allclose(kernel.numpy(), expected, atol=1e-5)
