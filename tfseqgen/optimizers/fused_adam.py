"""Adam as one TensorFlow op for each weight."""

from typing import Any

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable(package="tfseqgen")
class FusedAdam(keras.optimizers.Adam):
    """Keras's Adam, with its arguments, in one op for each weight instead of a dozen.

    On a CPU those passes over a pretrained model's weights cost as much as a small batch does.
    """

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if self.amsgrad:
            super().update_step(gradient, variable, learning_rate)
        else:
            self._update(variable, gradient, self._coefficients(learning_rate))

    def _distributed_tf_update_step(self, distribution: Any, pairs: Any, rate: Any) -> None:
        """Make the coefficients once: LoRA has hundreds of weights, and each op must be traced."""
        if self.amsgrad:
            super()._distributed_tf_update_step(distribution, pairs, rate)
            return
        coefficients = self._coefficients(rate)
        for gradient, variable in pairs:
            distribution.extended.update(
                variable, self._update, args=(gradient, coefficients), group=False
            )

    def _coefficients(self, learning_rate: Any) -> dict[str, tf.Tensor]:
        step = tf.cast(self.iterations + 1, tf.float32)
        beta_1, beta_2 = (tf.cast(beta, tf.float32) for beta in (self.beta_1, self.beta_2))
        return {
            "beta1_power": beta_1**step,
            "beta2_power": beta_2**step,
            "lr": tf.cast(tf.convert_to_tensor(learning_rate), tf.float32),
            "beta1": beta_1,
            "beta2": beta_2,
            "epsilon": tf.cast(self.epsilon, tf.float32),
        }

    def _update(self, variable: Any, gradient: Any, coefficients: dict[str, tf.Tensor]) -> None:
        index = self._get_variable_index(variable)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            grad=tf.convert_to_tensor(gradient),
            **{name: tf.cast(value, variable.dtype) for name, value in coefficients.items()},
        )
