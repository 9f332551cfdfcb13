"""A user's own function of `Samples`, which serves as a reward or as a metric."""

import inspect
import runpy
import sys
from pathlib import Path
from typing import Any

from tfseqgen.errors import InputError
from tfseqgen.generation.samples import Reward, is_for_trl, name_of
from tfseqgen.scoring.trl import from_trl


def load_function(spec: str) -> Reward:
    """Run the file of a FILE.py:FUNCTION, and return the function as one of `Samples`."""
    if spec.endswith(".py"):
        raise InputError(f"{spec}: name the function too, as {spec}:FUNCTION")
    file, _, name = spec.rpartition(":")
    path = Path(file)
    if not path.is_file():
        raise InputError(f"{path}: cannot read: No such file")
    sys.path.insert(0, str(path.resolve().parent))  # As for a script: it may import its neighbours.
    try:
        function = runpy.run_path(str(path)).get(name)
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
    if not callable(function):
        raise InputError(f"{path}: defines no function named {name}")
    try:
        return as_reward(function)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def as_reward(function: Any) -> Reward:
    """Return a function of `Samples` as it is, wrap one for TRL, and refuse anything else."""
    if not callable(function) or isinstance(function, type):
        raise InputError(f"expected a name or a function of the samples, not {function!r:.60}")
    if is_for_trl(function):
        return from_trl(function)
    try:
        inspect.signature(function, follow_wrapped=not inspect.isfunction(function)).bind(None)
    except TypeError as error:
        raise InputError(
            f"{name_of(function)} must take one argument, the samples, and return a number for "
            "each of samples.outputs"
        ) from error
    return function
