"""How TensorFlow starts: only when it is needed, quietly, and with threads that suit the cores."""

import contextlib
import gc
import importlib.abc
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_STANDARD_ERROR = 2
_GREETINGS = re.compile(rb"^(I\d{4} |WARNING: All log messages before absl).*\n", re.MULTILINE)

Context = Callable[[], contextlib.AbstractContextManager]


def loaded_tensorflow() -> Any:
    """The module, or None. Before it is imported, no tensor, dataset or strategy can exist."""
    return sys.modules.get("tensorflow")


def is_quiet() -> bool:
    return os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "0"


def prepare_tensorflow() -> None:
    # Any lower level reports a missing GPU as an error. Real errors reach Python as exceptions.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if _count_cores() == 1:
        # Python code that a graph calls holds a thread, and needs another to run a graph itself.
        os.environ.setdefault("TF_NUM_INTEROP_THREADS", "2")
    if is_quiet() and loaded_tensorflow() is None:
        around_import("tensorflow", _without_greetings)
    around_import("tensorflow", _without_collections)


def give_each_op_one_thread() -> None:
    """Our graphs keep two cores busy with separate ops, and lose time if each op is split as well.

    It holds for the whole process, so it is for commands, and must come before the first op.
    """
    if _count_cores() == 2:
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")


def around_import(name: str, context: Context) -> None:
    """Run a module's import inside `context`, whoever imports it. If it is loaded, run that now."""
    if sys.modules.get(name) is None:
        sys.meta_path.insert(0, _ImportHook(name, context))
    else:
        with context():
            pass


class _ImportHook(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, context: Context) -> None:
        self.name = name
        self.context = context

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != self.name:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (finder.find_spec(name, path, target) for finder in later_finders)
        spec = next(filter(None, specs), None)
        if spec is not None:
            self._wrap(spec.loader)
        return spec

    def _wrap(self, loader: Any) -> None:
        execute = loader.exec_module

        def execute_in_context(module: ModuleType) -> None:
            loader.exec_module = execute
            with self.context():
                execute(module)

        loader.exec_module = execute_in_context


def _count_cores() -> int | None:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """The import makes millions of objects that last, which each collection would walk in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def _without_greetings() -> Iterator[None]:
    """Some of its libraries log before they have read the level. Anything else is passed on."""
    if sys.stderr is None:
        yield
        return
    with tempfile.TemporaryFile() as caught, os.fdopen(os.dup(_STANDARD_ERROR), "wb") as real:
        os.dup2(caught.fileno(), _STANDARD_ERROR)
        try:
            yield
        finally:
            os.dup2(real.fileno(), _STANDARD_ERROR)
            caught.seek(0)
            real.write(_GREETINGS.sub(b"", caught.read()))
