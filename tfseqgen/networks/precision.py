import functools
import inspect
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf


def full_precision(initializer: Callable) -> Any:
    """Decorate an `__init__`, so that the layers that it makes ignore a mixed policy.

    Densities, KLs and sums over alignments need float32's digits, and reading rows of a table
    gains nothing from fewer.
    """

    @functools.wraps(initializer)
    def wrapped(*arguments: Any, **settings: Any) -> None:
        policy = keras.config.dtype_policy()
        keras.config.set_dtype_policy("float32")
        try:
            initializer(*arguments, **settings)
        finally:
            keras.config.set_dtype_policy(policy)

    vars(wrapped)["__signature__"] = inspect.signature(initializer)  # Keras does not unwrap.
    return wrapped


def turn_off_tf32() -> None:
    """Turn TF32 off for the whole process, since a metric must not depend on the GPU."""
    tf.config.experimental.enable_tensor_float_32_execution(False)
