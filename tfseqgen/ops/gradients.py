"""Custom gradients that stay out of an export, whose loading would warn of them."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

_is_wanted = contextvars.ContextVar("is_wanted", default=True)


def custom_gradient(function: Callable) -> Callable:
    """`tf.custom_gradient`, except inside `without_gradients`."""
    with_gradient = tf.custom_gradient(function)

    def call(*inputs: tf.Tensor) -> Any:
        return with_gradient(*inputs) if _is_wanted.get() else function(*inputs)[0]

    return call


@contextlib.contextmanager
def without_gradients() -> Iterator[None]:
    token = _is_wanted.set(False)
    try:
        yield
    finally:
        _is_wanted.reset(token)
