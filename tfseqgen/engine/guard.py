"""The one optimizer step, which a loss that is not finite never gets through."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.engine import replicas
from tfseqgen.engine.accumulation import Accumulator
from tfseqgen.errors import InputError
from tfseqgen.optimizers import SparseAdam


def guarded_step(
    optimizer: keras.optimizers.Optimizer,
    tape: tf.GradientTape,
    loss: tf.Tensor,
    variables: Sequence[keras.Variable],
    accumulator: Accumulator | None = None,
    count: tf.Tensor | None = None,
) -> tf.Tensor:
    """Lower `loss`, unless it or a gradient is not finite. Return whether the step was taken.

    Gradients are summed over the replicas, so `loss` is this replica's share of the whole.
    With an `accumulator`, `loss` is a mean over `count` items, and the step waits for the batch's
    last part. Until then it counts as taken.
    """
    with tape:
        scaled = optimizer.scale_loss(loss)
    # Other optimizers mishandle a sparse gradient that repeats a row.
    is_sparse = isinstance(getattr(optimizer, "inner_optimizer", optimizer), SparseAdam)
    gradients, moved = [], []
    for gradient, variable in zip(tape.gradient(scaled, variables), variables, strict=True):
        if gradient is not None:
            gradients.append(gradient)
            moved.append(variable)
    if not moved:
        raise InputError("the loss depends on no trainable weight, so there is nothing to learn")
    if not is_sparse:
        gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]
    if accumulator is not None:
        loss, gradients = accumulator.add(loss, gradients, moved, count)
    finite = replicas.holds_on_all(tf.math.is_finite(loss))
    finite_gradients = replicas.holds_on_all(tf.math.is_finite(tf.linalg.global_norm(gradients)))
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        # It must see an overflow to adapt, and skips that step itself. It looks at one replica.
        gradients[0] = tf.math.scalar_mul(tf.where(finite_gradients, 1.0, np.nan), gradients[0])
    else:
        finite &= finite_gradients

    def apply(gradients: list[tf.Tensor]) -> None:
        optimizer.apply(gradients, moved)

    if accumulator is None:
        return replicas.together_if(finite, apply, gradients)
    is_last = tf.convert_to_tensor(accumulator.is_last)
    return replicas.together_if(finite & is_last, apply, gradients) | ~is_last
