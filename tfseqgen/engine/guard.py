"""The one optimizer step, which a loss that is not finite never gets through."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfseqgen.optimizers import SparseAdam


def guarded_step(
    optimizer: keras.optimizers.Optimizer,
    tape: tf.GradientTape,
    loss: tf.Tensor,
    variables: Sequence[keras.Variable],
) -> tf.Tensor:
    """Lower `loss`, unless it or a gradient is not finite. Returns whether the step was taken."""
    with tape:
        scaled = optimizer.scale_loss(loss)
    # Other optimizers mishandle a sparse gradient that repeats a row.
    is_sparse = isinstance(getattr(optimizer, "inner_optimizer", optimizer), SparseAdam)
    pairs = [
        (gradient if is_sparse else tf.convert_to_tensor(gradient), variable)
        for gradient, variable in zip(tape.gradient(scaled, variables), variables, strict=True)
        if gradient is not None
    ]
    finite = tf.math.is_finite(loss)
    # Loss scaling must see its overflows to adapt, and skips those steps itself.
    if not isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        finite &= tf.math.is_finite(tf.linalg.global_norm([gradient for gradient, _ in pairs]))

    def step() -> tf.Tensor:
        optimizer.apply_gradients(pairs)
        return tf.constant(True)

    return tf.cond(finite, step, lambda: tf.constant(False))
