import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf


def compiled(function: Callable, *signature: Any) -> Any:
    """`tf.function` for one object's method, without AutoGraph, which only slows the tracing."""
    # TensorFlow counts traces by their code, and would take several objects for needless retracing.
    distinct = functools.partial(function)
    return tf.function(
        distinct, input_signature=signature or None, autograph=False, reduce_retracing=True
    )


class AnyShape:
    """A compiled function of named arrays. It has one trace for each set of names."""

    def __init__(self, function: Callable[[dict[str, tf.Tensor]], Any]) -> None:
        self._function = function
        self._graphs: dict[tuple[str, ...], Callable] = {}

    def __call__(self, arrays: Mapping[str, np.ndarray]) -> Any:
        names = tuple(arrays)
        if names not in self._graphs:
            specs = {name: tf.TensorSpec([None] * x.ndim, x.dtype) for name, x in arrays.items()}
            self._graphs[names] = compiled(self._function, specs)
        return self._graphs[names]({name: tf.constant(x) for name, x in arrays.items()})


@contextlib.contextmanager
def eagerly(enabled: bool = True) -> Iterator[None]:
    """Run compiled functions op by op. For a single call, that is quicker than tracing them."""
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(enabled or before)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)
