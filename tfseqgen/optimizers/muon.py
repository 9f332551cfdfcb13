"""The Muon optimizer (Jordan et al., 2024), made cheap on a CPU."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

# Jordan et al. (2024): the steepest at zero that stays near 1.
_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 3
# The root mean square of a usual Adam update, which lets one rate serve both.
_ADAM_STEP_SIZE = 0.2


@keras.saving.register_keras_serializable(package="tfseqgen")
class Muon(keras.optimizers.Optimizer):
    """Orthogonalised momentum for matrices named `kernel`, and Adam for everything else.

    Made for a CPU, where Keras's own Muon costs a large part of each step: it takes three
    Newton-Schulz iterations from a tighter start, and its Adam is one fused op.

    The other arguments, such as `weight_decay`, are those of any Keras optimizer.
    """

    def __init__(
        self,
        learning_rate: Any = 1e-2,
        *,
        momentum: float = 0.9,
        beta_2: float = 0.98,
        epsilon: float = 1e-8,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.momentum = momentum
        self.beta_2 = beta_2
        self.epsilon = epsilon

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._means = [self.add_variable_from_reference(weight, "mean") for weight in variables]
        self._squares = [
            None if _is_kernel(weight) else self.add_variable_from_reference(weight, "square")
            for weight in variables
        ]

    def apply(
        self, grads: Sequence[Any], trainable_variables: Sequence[keras.Variable] | None = None
    ) -> None:
        # Keras cannot unscale a sparse gradient, and would clip one before its rows are summed.
        dense = [None if grad is None else tf.convert_to_tensor(grad) for grad in grads]
        super().apply(dense, trainable_variables)

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        mean, square = self._means[index], self._squares[index]
        rate = tf.cast(learning_rate, variable.dtype)
        if square is None:
            velocity = self.momentum * mean.value + gradient
            self.assign(mean, velocity)
            orthogonal = _orthogonalizer(tf.TensorSpec(variable.shape, variable.dtype))
            direction = orthogonal(self.momentum * velocity + gradient)
            size = _ADAM_STEP_SIZE * max(variable.shape) ** 0.5
            self.assign_sub(variable, direction * (rate * size))
            return
        step = tf.cast(self.iterations + 1, variable.dtype)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=mean.value.handle,
            v=square.value.handle,
            beta1_power=self.momentum**step,
            beta2_power=self.beta_2**step,
            lr=rate,
            beta1=self.momentum,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )

    def get_config(self) -> dict[str, Any]:
        settings = {"momentum": self.momentum, "beta_2": self.beta_2, "epsilon": self.epsilon}
        return {**super().get_config(), **settings}


def orthogonalize(matrix: tf.Tensor) -> tf.Tensor:
    """Return a matrix with the same singular vectors, and all but tiny singular values near 1."""
    wide = matrix.shape[0] <= matrix.shape[1]
    linear, cubic, quintic = _QUINTIC
    matrix *= tf.math.rsqrt(2 * tf.nn.l2_loss(matrix) + 1e-30)
    for iteration in range(_ITERATIONS):
        gram = tf.matmul(matrix, matrix, transpose_a=not wide, transpose_b=wide)
        square, scale = gram @ gram, 1.0
        if iteration == 0:  # The 8-norm of the singular values bounds the largest closely.
            scale = (2 * tf.nn.l2_loss(square) + 1e-30) ** -0.125
        factor = cubic * scale**3 * gram + quintic * scale**5 * square
        factor += linear * scale * tf.eye(gram.shape[0], dtype=matrix.dtype)
        matrix = factor @ matrix if wide else matrix @ factor
    return matrix


@functools.cache
def _orthogonalizer(spec: tf.TensorSpec) -> Callable:
    """Return `orthogonalize` as a graph, which a model's matrices of one shape share."""
    return tf.function(functools.partial(orthogonalize), input_signature=[spec], autograph=False)


def _is_kernel(variable: keras.Variable) -> bool:
    return len(variable.shape) == 2 and "kernel" in variable.name
