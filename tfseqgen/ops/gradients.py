"""Custom gradients that stay out of an export, whose loading would warn of them."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

_is_wanted = contextvars.ContextVar("is_wanted", default=True)


def custom_gradient(function: Callable) -> Callable:
    """`tf.custom_gradient`, except inside `without_gradients`."""

    def call(*inputs: tf.Tensor) -> Any:
        return tf.custom_gradient(function)(*inputs) if _is_wanted.get() else function(*inputs)[0]

    return call


def add_alike(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """Add tensors of one shape. The gradient of `+` would keep both, to learn their shapes."""
    return tf.add_n([first, second]) if _is_wanted.get() else first + second


def gradients_are_wanted() -> bool:
    """Return False inside `without_gradients`."""
    return _is_wanted.get()


@contextlib.contextmanager
def without_gradients() -> Iterator[None]:
    token = _is_wanted.set(False)
    try:
        yield
    finally:
        _is_wanted.reset(token)
