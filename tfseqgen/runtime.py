"""What the library needs to know of its process, without loading TensorFlow."""

import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any

Context = Callable[[], Any]  # A function made by `contextlib.contextmanager`.


def loaded_tensorflow() -> Any:
    """Return the module, or None. Before its import, no tensor, dataset or strategy can exist."""
    return sys.modules.get("tensorflow")


def count_cores() -> int | None:
    """Return the number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def avoid_deadlock_on_one_core() -> None:
    """Keep a second thread: Python code that a graph calls holds one, and may run a graph too."""
    if count_cores() == 1:
        os.environ.setdefault("TF_NUM_INTEROP_THREADS", "2")


def around_import(name: str, context: Context) -> None:
    """Run a module's import inside `context`, whoever imports it. If it is loaded, run that now."""
    if sys.modules.get(name) is None:
        sys.meta_path.insert(0, _ImportHook(name, context))
    else:
        with context():
            pass


class _ImportHook:
    """A finder that finds nothing itself, and wraps the loader that a later one gives."""

    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self.context = context

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != self.name:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (x.find_spec(name, path) for x in later_finders)), None)
        if spec is not None:
            spec.loader.exec_module = self.context()(spec.loader.exec_module)
        return spec
