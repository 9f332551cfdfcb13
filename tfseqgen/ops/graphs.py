import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf


def compiled(function: Callable, *signature: tf.TensorSpec) -> Any:
    """`tf.function` for one object's method, without AutoGraph, which only slows the tracing."""
    # TensorFlow counts traces by their code, and would take several objects for needless retracing.
    distinct = functools.partial(function)
    return tf.function(
        distinct, input_signature=signature or None, autograph=False, reduce_retracing=True
    )
