"""Digests of data, settings and code that are the same in every process."""

import contextlib
import dis
import functools
import inspect
import itertools
import json
import os
import re
import types
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import keras
import numpy as np

from tfseqgen.storage import digest

_SCALARS = (str, int, float, bool, type(None))
_MOST_DEPTH = 6  # Objects may refer to each other in a circle.
_HISTORY = ("learned_sources", "record")
_CHANGING_METHODS = ("append", "extend", "insert", "add", "update", "setdefault", "pop", "clear")


def digest_of_json(value: Any) -> str:
    """Return a short hash of plain data."""
    return digest([json.dumps(value, sort_keys=True).encode()])


def checksum(variable: keras.Variable) -> int:
    """Return the CRC-32 of a variable's value."""
    return zlib.crc32(np.asarray(variable.numpy()).tobytes())


def fingerprint(value: Any) -> str:
    """Return a hash of a setting, which may hold objects and functions.

    An object counts by its class and its settings, and a function by its name, its code and the
    plain data and functions that it reads from around it. Files and other objects do not count.
    """
    return digest_of_json(_describe(value, _MOST_DEPTH))


def settings_of(instance: Any) -> dict[str, Any]:
    """Return an object's `get_config()`, and the attributes named after its other arguments."""
    settings = {}
    try:
        arguments = list(inspect.signature(type(instance)).parameters)
    except ValueError:  # A built-in type.
        arguments = []
    if not isinstance(instance, keras.Model | keras.optimizers.Optimizer):
        settings = {name: value for name, value in _own(instance).items() if name in arguments}
    if hasattr(instance, "get_config"):
        settings = without_automatic_names(without_history(instance.get_config())) | settings
    return settings


def without_history(config: Any) -> Any:
    """Return a Keras config without what its models know of their past training."""
    if isinstance(config, list):
        return [without_history(item) for item in config]
    if not isinstance(config, Mapping):
        return config
    dropped = _HISTORY if "format_version" in config else ()
    return {key: without_history(value) for key, value in config.items() if key not in dropped}


def without_automatic_names(config: Any) -> Any:
    """Return a Keras config without the numbers in names like `dense_3`, which vary by process."""
    if isinstance(config, list | tuple):
        return [without_automatic_names(item) for item in config]
    if not isinstance(config, Mapping):
        return config
    plain = {key: without_automatic_names(value) for key, value in config.items()}
    if isinstance(plain.get("name"), str):
        plain["name"] = re.sub(r"_\d+$", "", plain["name"])
    return plain


def _own(instance: Any) -> Mapping[str, Any]:
    return getattr(instance, "__dict__", {})


def _describe(value: Any, depth: int) -> Any:
    """Return plain data that stands for a value."""
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.generic | np.ndarray):
        return _describe(value.tolist(), depth)
    if isinstance(value, Mapping):
        return {str(key): _describe(item, depth) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_describe(item, depth) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(json.dumps(_describe(item, depth)) for item in value)
    if not depth or isinstance(value, keras.Variable):
        return type(value).__name__
    return _describe(_parts_of(value), depth - 1)


def _parts_of(value: Any) -> list[Any]:
    """Return what defines a function or another object."""
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, types.FunctionType):
        return [value.__name__, _instructions(value.__code__), _read_from_outside(value)]
    if inspect.isclass(value) or inspect.isroutine(value):
        return [getattr(value, "__name__", ""), _own(value).get("__wrapped__")]
    kind = type(value)
    is_users_reward = callable(value) and not kind.__module__.startswith(("tfseqgen.", "keras."))
    return [kind.__name__, settings_of(value), kind.__call__ if is_users_reward else None]


def _instructions(code: types.CodeType) -> list[Any]:
    """Return a function's instructions, which unlike its source are there at a prompt too."""
    constants = [
        _instructions(constant) if isinstance(constant, types.CodeType) else constant
        for constant in code.co_consts
    ]
    return [code.co_code.hex(), code.co_names, constants]


def _read_from_outside(function: types.FunctionType) -> dict[str, Any]:
    """Return the settings that a function has as defaults, closes over, or reads from globals."""
    steps = list(_steps(function.__code__))
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    values = {
        name: value
        for name, value in function.__globals__.items()
        # A library's functions are left out, so that upgrading it does not end a run.
        if name in names and not _is_from_elsewhere(value, function)
    }
    arguments = inspect.signature(function, follow_wrapped=False).parameters
    values |= {name: argument.default for name, argument in arguments.items()}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell has no value yet.
            values[name] = cell.cell_contents
    changed = _changed_names(steps)
    return {name: x for name, x in values.items() if name not in changed and _is_setting(x)}


def _is_from_elsewhere(value: Any, function: types.FunctionType) -> bool:
    return inspect.isfunction(value) and value.__globals__ is not function.__globals__


def _steps(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _steps(constant)


def _changed_names(steps: list[dis.Instruction]) -> set[str]:
    """Return the names of the counters, logs and caches that some code changes as it runs."""
    changed = {step.argval for step in steps if step.opname in ("STORE_DEREF", "STORE_GLOBAL")}
    stores = {_start(step) for step in steps if step.opname == "STORE_SUBSCR"}
    for step, following in itertools.pairwise(steps):
        is_changed = _start(step) in stores or following.argval in _CHANGING_METHODS
        if is_changed and step.opname.startswith("LOAD_"):
            changed.add(str(step.argval))
    return changed


def _start(step: dis.Instruction) -> Any:
    """Return where an instruction's source begins: for `cache[key] = ...`, where `cache` does."""
    return step.positions and (step.positions.lineno, step.positions.col_offset)


def _is_setting(value: Any, depth: int = _MOST_DEPTH) -> bool:
    """Whether a value is plain data or a function, and no object whose state may vary by run."""
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        return depth > 0 and all(_is_setting(item, depth - 1) for item in value)
    return isinstance(value, (*_SCALARS, types.FunctionType))
