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


def step_function(step: Callable) -> Callable[[tf.data.Iterator], Any]:
    """Runs `step` on an iterator's next batch, from one trace that serves every shape.

    Keras's own traces the first batch's shape, and then again for each dimension that changes.
    """
    graphs: dict[str, Callable] = {}

    def run(iterator: tf.data.Iterator) -> Any:
        batch, kind = next(iterator), repr(iterator.element_spec)
        if kind not in graphs:
            graphs[kind] = compiled(step, iterator.element_spec)
        return graphs[kind](batch)

    return run
