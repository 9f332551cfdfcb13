"""Tells Keras the names of our saved classes, without importing them.

After `import tfseqgen`, `keras.saving.load_model` must find each class that a file names. Its
module is imported only then, and its own decorator puts the class in place of the stand-in.
"""

import contextlib
import dataclasses
import importlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_SAVED_CLASS = re.compile(rb'register_keras_serializable\(package="tfseqgen"\)\s+class (\w+)')


@dataclasses.dataclass(frozen=True)
class _StandIn:
    module: str
    name: str

    def from_config(self, config: dict[str, Any]) -> Any:
        return getattr(importlib.import_module(self.module), self.name).from_config(config)


def saved_classes() -> Iterator[tuple[str, str]]:
    """Yield the module and the name of each class that has Keras's decorator in our source.

    Reading the source takes milliseconds, where importing it would take seconds.
    """
    package = Path(__file__).parent
    for file in package.rglob("*.py"):
        for name in _SAVED_CLASS.findall(file.read_bytes()):
            yield ".".join(file.relative_to(package.parent).with_suffix("").parts), name.decode()


@contextlib.contextmanager
def registering() -> Iterator[None]:
    """Register the stand-ins once Keras has been imported inside this."""
    yield
    registered = sys.modules["keras"].saving.get_custom_objects()
    for module, name in saved_classes():
        registered.setdefault(f"tfseqgen>{name}", _StandIn(module, name))
