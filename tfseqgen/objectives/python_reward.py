"""A Python function, called from inside a training step."""

import threading

import numpy as np
import tensorflow as tf

from tfseqgen.generation.samples import checked_scores
from tfseqgen.rewards import Reward, Samples


class PythonReward:
    """Calls a reward on string tensors.

    TensorFlow would wrap the reward's exception in one of its own. So the exception is kept here,
    and the scores become NaN, which stops the step from reaching the weights.
    """

    def __init__(self, function: Reward) -> None:
        self.function = function
        self.error: BaseException | None = None
        self._one_at_a_time = threading.Lock()  # Replicas run side by side.

    def __call__(self, **texts: tf.Tensor) -> tf.Tensor:
        def score(*columns: np.ndarray) -> np.ndarray:
            if self.error is None:
                try:
                    decoded = ([text.decode() for text in column] for column in columns)
                    samples = Samples(**dict(zip(texts, decoded, strict=True)))
                    with self._one_at_a_time:
                        return checked_scores(self.function, samples).astype(np.float32)
                except BaseException as error:
                    self.error = error
            return np.full(len(columns[0]), np.nan, np.float32)

        with tf.device("CPU:0"):
            return tf.ensure_shape(tf.numpy_function(score, [*texts.values()], tf.float32), [None])
