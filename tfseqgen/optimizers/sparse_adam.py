"""Adam for embedding tables, of which a batch touches few rows."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable(package="tfseqgen")
class SparseAdam(keras.optimizers.Optimizer):
    """Adam that reads and writes only the rows of a table that a batch touched.

    Gradients of a repeated row are summed first. A table keeps one second moment for each row,
    not for each number, and with `beta_1=0` no first moment, so its state is next to nothing.
    Dense gradients get plain Adam.

    The other arguments are those of any Keras optimizer.
    """

    def __init__(
        self,
        learning_rate: Any = 1e-2,
        *,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-10,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self._accumulated_sparse: set[int] = set()  # Indices of variables.

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._means = [
            self.add_variable_from_reference(weight, "mean") if self.beta_1 else None
            for weight in variables
        ]
        self._squares = [
            self.add_variable(
                (weight.shape[0], 1) if _is_table(weight) else weight.shape, name="square"
            )
            for weight in variables
        ]

    def apply(
        self, grads: Sequence[Any], trainable_variables: Sequence[keras.Variable] | None = None
    ) -> None:
        if self.loss_scale_factor is not None:
            grads = [_divisible(gradient) for gradient in grads]
        super().apply(grads, trainable_variables)

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        rows = None
        if isinstance(gradient, tf.IndexedSlices):
            summed = _sum_repeated_rows(gradient)
            rows, gradient = summed.indices, summed.values
        elif index in self._accumulated_sparse:
            rows = _nonzero_rows(gradient)
            gradient = tf.gather(gradient, rows)
        square = tf.square(gradient)
        if self._squares[index].shape != variable.shape:
            square = tf.reduce_mean(square, axis=1, keepdims=True)
        square = _average(self._squares[index], square, self.beta_2, rows)
        if self.beta_1:
            gradient = _average(self._means[index], gradient, self.beta_1, rows)
        count = tf.cast(self.iterations + 1, variable.dtype)
        rate = tf.cast(learning_rate, variable.dtype)
        rate *= tf.sqrt(1 - self.beta_2**count) / (1 - self.beta_1**count)
        step = gradient * (rate / (tf.sqrt(square) + self.epsilon))
        if rows is None:
            self.assign_sub(variable, step)
        else:  # Writing whole rows is quicker than subtracting in place.
            self.assign(variable, tf.IndexedSlices(tf.gather(variable, rows) - step, rows))

    def get_config(self) -> dict[str, Any]:
        settings = {"beta_1": self.beta_1, "beta_2": self.beta_2, "epsilon": self.epsilon}
        return {**super().get_config(), **settings}

    def _backend_apply_gradients(self, grads: list[Any], trainable_variables: list[Any]) -> None:
        """Keras's accumulators are dense, so note where `update_step` must find the rows again."""
        if self.gradient_accumulation_steps:
            for gradient, variable in zip(grads, trainable_variables, strict=True):
                if isinstance(gradient, tf.IndexedSlices):
                    self._accumulated_sparse.add(self._get_variable_index(variable))
            grads = [tf.convert_to_tensor(gradient) for gradient in grads]
        super()._backend_apply_gradients(grads, trainable_variables)

    def _clip_gradients(self, grads: list[Any]) -> list[Any]:
        """Keras would clip a repeated row's parts one by one, or make the gradient dense."""
        if not (self.clipnorm or self.clipvalue or self.global_clipnorm):
            return grads
        grads = [_sum_repeated_rows(x) if isinstance(x, tf.IndexedSlices) else x for x in grads]
        values = [x.values if isinstance(x, tf.IndexedSlices) else x for x in grads]
        clipped = super()._clip_gradients(values)
        return [_with_values(old, new) for old, new in zip(grads, clipped, strict=True)]


class _DivisibleSlices(tf.IndexedSlices):
    """Keras unscales with `gradient / loss_scale_factor`, which `tf.IndexedSlices` lacks."""

    def __truediv__(self, divisor: float) -> tf.IndexedSlices:
        return _with_values(self, self.values / divisor)


def _divisible(gradient: Any) -> Any:
    if isinstance(gradient, tf.IndexedSlices):
        return _DivisibleSlices(gradient.values, gradient.indices, gradient.dense_shape)
    return gradient


def _with_values(gradient: Any, values: tf.Tensor) -> Any:
    """Return `values` in the form of `gradient`: dense, or sparse over the same rows."""
    if isinstance(gradient, tf.IndexedSlices):
        return tf.IndexedSlices(values, gradient.indices, gradient.dense_shape)
    return values


def _sum_repeated_rows(gradient: tf.IndexedSlices) -> tf.IndexedSlices:
    rows, places = tf.unique(gradient.indices)
    sums = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))
    return tf.IndexedSlices(sums, rows, gradient.dense_shape)


def _nonzero_rows(gradient: tf.Tensor) -> tf.Tensor:
    within_a_row = list(range(1, gradient.shape.rank))
    return tf.where(tf.reduce_any(tf.not_equal(gradient, 0), axis=within_a_row))[:, 0]


def _average(state: keras.Variable, new: tf.Tensor, decay: float, rows: Any) -> tf.Tensor:
    """Move a running average, or some of its rows, towards `new`."""
    if rows is None:
        return state.value.assign(decay * state.value + (1 - decay) * new)
    average = decay * tf.gather(state.value, rows) + (1 - decay) * new
    state.value.scatter_update(tf.IndexedSlices(average, rows))
    return average


def _is_table(variable: keras.Variable) -> bool:
    return len(variable.shape) == 2 and variable.name in ("table", "embeddings")
