"""The kinds of value that a setting takes, in Python and on the command line."""

import dataclasses
import math
import numbers
import os
from collections.abc import Callable, Sequence
from typing import Any

from tfseqgen.errors import SettingError


@dataclasses.dataclass(frozen=True)
class Kind:
    """`parse` reads a value from a command's argument, and `accepts` says whether it is valid."""

    wanted: str
    parse: Callable[[str], Any]
    accepts: Callable[[Any], bool]
    choices: Sequence[str] | None = None

    def check(self, name: str, value: Any) -> None:
        if not self.accepts(value):
            raise SettingError(f"`{name}` must be {self.wanted}, not {value!r:.60}")


def one_of(choices: Sequence[str]) -> Kind:
    return Kind(f"one of {', '.join(choices)}", str, lambda value: value in choices, choices)


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _is_finite(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


COUNT = Kind("a whole number above 0", int, lambda x: _is_whole(x) and x > 0)
WHOLE = Kind("a whole number of 0 or more", int, lambda x: _is_whole(x) and x >= 0)
SEED = Kind("a whole number from 0 to 2147483647", int, lambda x: _is_whole(x) and 0 <= x < 2**31)
POSITIVE = Kind("a number above 0", float, lambda x: _is_finite(x) and x > 0)
NON_NEGATIVE = Kind("a number of 0 or more", float, lambda x: _is_finite(x) and x >= 0)
SWITCH = Kind("True or False", bool, lambda x: isinstance(x, bool))
PATH = Kind("a path", str, is_path)
# Checked where they are read.
REWARDS = Kind("a reward, its name, or a list of those", str, lambda x: True)
MODEL = Kind("a model or its name", str, lambda x: True)
RATINGS = Kind("a file or a list of ratings", str, lambda x: True)
