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
        self.beta_1, self.beta_2, self.epsilon = beta_1, beta_2, epsilon

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._means = [
            self.add_variable_from_reference(each, "mean") if self.beta_1 else None
            for each in variables
        ]
        self._squares = [
            self.add_variable((each.shape[0], 1) if _is_table(each) else each.shape, name="square")
            for each in variables
        ]

    def update_step(self, gradient: Any, variable: tf.Variable, learning_rate: Any) -> None:
        index, rows = self._get_variable_index(variable), None
        if isinstance(gradient, tf.IndexedSlices):
            rows, places = tf.unique(gradient.indices)
            gradient = tf.math.unsorted_segment_sum(gradient.values, places, tf.size(rows))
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
        self.assign_sub(variable, step if rows is None else tf.IndexedSlices(step, rows))

    def get_config(self) -> dict[str, Any]:
        settings = {"beta_1": self.beta_1, "beta_2": self.beta_2, "epsilon": self.epsilon}
        return {**super().get_config(), **settings}


def _average(state: keras.Variable, new: tf.Tensor, decay: float, rows: Any) -> tf.Tensor:
    """Move a running average, or some of its rows, towards `new`."""
    if rows is None:
        return state.value.assign(decay * state.value + (1 - decay) * new)
    average = decay * tf.gather(state.value, rows) + (1 - decay) * new
    state.value.scatter_update(tf.IndexedSlices(average, rows))
    return average


def _is_table(variable: keras.Variable) -> bool:
    return len(variable.shape) == 2 and variable.name in ("table", "embeddings")
