"""What the library raises, and warns, when its input is at fault."""

import math
import numbers
from collections.abc import Collection


class InputError(ValueError):
    """A mistake that the user can mend. The message names the place and the cause."""


class SettingError(InputError):
    """A mistake in a recipe's settings. The command spells each `name` in it as its flag."""


class DivergenceError(InputError):
    """Training has left the model worse than a guess. Nothing has been saved."""


class InputWarning(UserWarning):
    """The work went on, but not on quite what was given, or with a result that needs care."""


class LostTextWarning(InputWarning):
    """An output may lack part of its input. Code that generates only to score ignores this."""


class StopTraining(Exception):
    """A reward raises this to end `fit` in good order. The step that called it is dropped."""


def require_count(name: str, value: int, *, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < minimum:
        raise InputError(f"{name} must be a whole number of {minimum} or more, not {value!r}")
    return int(value)


def require_positive(name: str, value: float, *, or_zero: bool = False) -> float:
    is_number = isinstance(value, numbers.Real) and math.isfinite(value)
    if not is_number or value < 0 or (value == 0 and not or_zero):
        bound = "of 0 or more" if or_zero else "above 0"
        raise InputError(f"{name} must be a number {bound}, not {value!r}")
    return float(value)


def require_choice(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value
