"""TensorFlow, imported on first use: a sampler also says how an export searches, without it."""

import importlib
from typing import TYPE_CHECKING, Any


class _Deferred:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # Tools that only inspect a module must not load it.
            raise AttributeError(name)
        return getattr(importlib.import_module("tensorflow"), name)


if TYPE_CHECKING:
    import tensorflow as tf
else:
    tf = _Deferred()

__all__ = ["tf"]
