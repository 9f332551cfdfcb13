"""The losses of a GAN. Scores are a discriminator's raw outputs, higher for real."""

from collections.abc import Callable

import tensorflow as tf

from tfseqgen.errors import require_choice

KINDS = ("logistic", "hinge", "wasserstein")


def discriminator_loss(scores: tf.Tensor, *, real: bool, kind: str = "logistic") -> tf.Tensor:
    """Return softplus(-m), max(0, 1 - m) or -m, for m a real score or minus a generated one."""
    margins = scores if real else -scores
    if require_choice("kind", kind, KINDS) == "logistic":
        return tf.nn.softplus(-margins)
    return tf.nn.relu(1 - margins) if kind == "hinge" else -margins


def generator_loss(scores: tf.Tensor, *, kind: str = "logistic") -> tf.Tensor:
    """Return the non-saturating softplus(-s), or else -s, for each generated text's score s."""
    return tf.nn.softplus(-scores) if require_choice("kind", kind, KINDS) == "logistic" else -scores


def gradient_penalty(
    critic: Callable[[tf.Tensor], tf.Tensor],
    real: tf.Tensor,
    fake: tf.Tensor,
    shares: tf.Tensor,
    table: tf.Tensor | None = None,
) -> tf.Tensor:
    """Return the mean of (|grad critic(x)| - 1)^2 (Gulrajani et al., 2017).

    It is taken at x = share real + (1 - share) fake.

    Args:
        critic: from vectors to a score for each row, [batch]
        real, fake: [batch, length, width]
        shares: between 0 and 1, [batch]
        table: [vocabulary, width], if the vectors are probabilities times this table. The gradient
            is then that with respect to the probabilities, which are never built.
    """
    tf.debugging.assert_shapes([(real, "BTW"), (fake, "BTW"), (shares, "B")])
    mixed = fake + tf.cast(shares, real.dtype)[:, None, None] * (real - fake)
    with tf.GradientTape() as tape:
        tape.watch(mixed)
        scores = critic(mixed)
    gradients = mapped = tf.cast(tape.gradient(scores, mixed), tf.float32)
    if table is not None:  # |g E^T|^2 = g (E^T E) g^T
        table = tf.cast(table, tf.float32)
        mapped = tf.tensordot(gradients, tf.matmul(table, table, transpose_a=True), axes=1)
    slopes = tf.sqrt(tf.nn.relu(tf.reduce_sum(gradients * mapped, [1, 2])) + 1e-12)
    return tf.reduce_mean(tf.square(slopes - 1))


def chord_penalty(rises: tf.Tensor, distances: tf.Tensor) -> tf.Tensor:
    """Return the mean of max(0, |D(real) - D(fake)| / ||real - fake|| - 1)^2, from [batch] of each.

    A critic can slip a narrow, steep step between the points that the gradient penalty draws. The
    slope from end to end shows it.
    """
    return tf.reduce_mean(tf.square(tf.nn.relu(tf.abs(rises) / distances - 1)))


def gumbel_noise_given(log_probs: tf.Tensor, chosen: tf.Tensor, uniforms: tf.Tensor) -> tf.Tensor:
    """Draw Gumbel noise g, given that argmax(log_probs + g) is `chosen` (Maddison et al., 2014).

    If `chosen` was drawn from `log_probs`, g is standard Gumbel noise. So a sample from any
    sampler can be relaxed afterwards.

    Args:
        log_probs: normalised, [..., vocabulary]
        chosen: ids, [...]
        uniforms: between 0 and 1, [..., vocabulary]
    """
    waits = -tf.math.log(tf.clip_by_value(uniforms, 1e-20, 1 - 1e-7))
    is_chosen = tf.one_hot(chosen, tf.shape(log_probs)[-1])
    # A race of exponential clocks: the chosen one rings first, and the others start from there.
    first = tf.reduce_sum(waits * is_chosen, -1, keepdims=True)
    others = -tf.math.log(waits + first * tf.exp(log_probs))
    return tf.where(is_chosen > 0, -tf.math.log(first) - log_probs, others)
