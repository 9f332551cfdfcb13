import numpy as np
import pytest
import scipy.stats
import tensorflow as tf

from tfseqgen import losses
from tfseqgen.generation.scorers.gan_losses import chord_penalty, gumbel_noise_given


@pytest.mark.parametrize(
    ("kind", "real", "false", "generated"),
    [
        ("logistic", [0.126928, 0.974077], [2.126928, 0.474077], [0.126928, 0.974077]),
        ("hinge", [0, 1.5], [3, 0.5], [-2, 0.5]),
        ("wasserstein", [-2, 0.5], [2, -0.5], [-2, 0.5]),
    ],
)
def test_the_losses_by_hand(kind, real, false, generated):
    scores = tf.constant([2, -0.5])
    found = [losses.discriminator_loss(scores, real=each, kind=kind) for each in (True, False)]
    found.append(losses.generator_loss(scores, kind=kind))
    np.testing.assert_allclose(found, [real, false, generated], atol=1e-6)


def test_the_penalty_is_taken_between_real_and_fake():
    real, fake = tf.constant([[[6.0, 8.0]]]), tf.zeros([1, 1, 2])
    penalty = losses.gradient_penalty(
        lambda x: tf.reduce_sum(x**2, [1, 2]), real, fake, tf.constant([0.25])
    )
    assert float(penalty) == pytest.approx((5 - 1) ** 2)


def test_only_a_chord_steeper_than_one_is_penalised():
    penalty = chord_penalty(tf.constant([15.0, 4.0, -10.0]), tf.fill([3], 5.0))
    assert float(penalty) == pytest.approx((2**2 + 0 + 1**2) / 3)


def test_noise_drawn_after_the_sample_is_plain_gumbel_noise():
    generator, chances = np.random.default_rng(0), [0.7, 0.25, 0.05]
    chosen = generator.choice(3, 20_000, p=chances)
    log_probs = np.log(np.tile(chances, [len(chosen), 1]), dtype=np.float32)
    noise = gumbel_noise_given(log_probs, chosen, generator.random(log_probs.shape, np.float32))
    assert (np.argmax(log_probs + noise, axis=1) == chosen).all()
    for column in noise.numpy().T:
        assert scipy.stats.kstest(column, "gumbel_r").pvalue > 0.01
