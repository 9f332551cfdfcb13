"""A cache of one value, which Keras neither tracks nor saves when a model holds it."""

from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Remembered(Generic[Value]):
    """Holds the last value that was made, and the key that it was made for."""

    def __init__(self) -> None:
        self._values: dict[bytes, Value] = {}

    def get(self, key: bytes, make: Callable[[], Value]) -> Value:
        if key not in self._values:
            self._values = {key: make()}
        return self._values[key]
