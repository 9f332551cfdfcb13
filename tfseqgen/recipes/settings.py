"""How a command is written: a frozen dataclass of its settings, and one function.

A field made by `setting` or `switch` is both a keyword of the recipe and a flag of its command. It
is None or False unless the user gave it, so that the class that receives it owns its default.
Nothing here needs TensorFlow.
"""

import contextlib
import dataclasses
import difflib
import functools
import inspect
import math
import numbers
import types
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, ParamSpec, TypeVar

from tfseqgen.errors import SettingError
from tfseqgen.recipes.outputs import check_outside
from tfseqgen.storage import PathLike, is_path, reserved

Keywords = ParamSpec("Keywords")
AnySettings = TypeVar("AnySettings", bound="Settings")
AnyResult = TypeVar("AnyResult")


class Check(NamedTuple):
    """A test of a setting's value, and the words for what passes it."""

    expected: str
    accepts: Callable[[Any], bool]


def _is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _is_finite(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _are_paths(value: Any) -> bool:
    return is_path(value) or (isinstance(value, list | tuple) and all(map(is_path, value)))


Count = Annotated[int, Check("a whole number above 0", lambda x: _is_whole(x) and x > 0)]
Whole = Annotated[int, Check("a whole number of 0 or more", lambda x: _is_whole(x) and x >= 0)]
Seed = Annotated[
    int, Check("a whole number from 0 to 2147483647", lambda x: _is_whole(x) and 0 <= x < 2**31)
]
Positive = Annotated[float, Check("a number above 0", lambda x: _is_finite(x) and x > 0)]
NonNegative = Annotated[float, Check("a number of 0 or more", lambda x: _is_finite(x) and x >= 0)]
Switch = Annotated[bool, Check("True or False", lambda x: isinstance(x, bool))]
_A_PATH = Check("a path", is_path)
File = Annotated[PathLike, _A_PATH]
Files = Annotated[list[PathLike] | PathLike, Check("a path or a list of paths", _are_paths)]


@dataclasses.dataclass(frozen=True)
class Flag:
    """How a setting appears on the command line.

    Attributes:
        group: the heading that it stands under in `--help`.
        metavar: the name of its value. "FILE ..." takes several values at once.
        help: what it does.
        default: the value or rule that applies without it. This is only shown, never passed on.
        choices: the values that it may take.
        names: its spellings, where they are not the field's name with hyphens.
        required: whether the command needs it, though Python may not.
        command_only: whether Python has no such keyword.
    """

    group: str
    metavar: str | None
    help: str
    default: Any = None
    choices: Sequence[Any] = ()
    names: Sequence[str] = ()
    required: bool = False
    command_only: bool = False

    @property
    def description(self) -> str:
        """The help, with the choices and the default."""
        text = self.help
        if self.choices:
            text += f": {', '.join(map(str, self.choices))}"
        return text if self.default is None else f"{text} (default: {self.default})"


ARGUMENTS = "Positional arguments"
OUTPUTS = "Outputs"
RUN = "The run"


def setting(group: str, metavar: str, help: str, *, leading: bool = False, **details: Any) -> Any:
    """Return a field that takes a value. With `leading`, Python may give it by position too."""
    flag = Flag(group, metavar, help, **details)
    return dataclasses.field(default=None, kw_only=not leading, metadata={"flag": flag})


def switch(group: str, help: str, **details: Any) -> Any:
    """Return a field that is off unless it is given."""
    return dataclasses.field(default=False, metadata={"flag": Flag(group, None, help, **details)})


def argument(metavar: str, help: str, *, optional: bool = False, **details: Any) -> Any:
    """Return a field that both Python and the command take by position."""
    flag = Flag(ARGUMENTS, metavar, help, required=not optional, **details)
    default: Any = None if optional else dataclasses.MISSING
    return dataclasses.field(default=default, kw_only=False, metadata={"flag": flag})


def flags_of(settings: Any) -> dict[str, Flag]:
    """Return the flags of a settings class by field. Its other fields are for Python alone."""
    return {x.name: x.metadata["flag"] for x in dataclasses.fields(settings) if x.metadata}


def type_of(field: dataclasses.Field) -> tuple[Any, Check | None]:
    """Return the type of a field's flag, which is the first of a union, and the field's check."""
    hint, check = field.type, None
    while typing.get_origin(hint) in (typing.Union, types.UnionType, Annotated):
        if typing.get_origin(hint) is Annotated:
            check = typing.get_args(hint)[1]
        hint = typing.get_args(hint)[0]
    return hint, check


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The base of every command's settings, which are checked as they are made."""

    # Inherited settings that this command refuses, and that its help therefore leaves out.
    unlisted: ClassVar[Sequence[str]] = ()

    json: Switch = switch(RUN, "print the result as JSON", command_only=True)

    def __post_init__(self) -> None:
        """Check each value. A subclass adds the checks of settings against each other."""
        for field in dataclasses.fields(self):
            flag = field.metadata.get("flag")
            if flag is None:
                continue
            if not self.given(field.name):
                if field.default is dataclasses.MISSING:
                    raise SettingError(f"`{field.name}` is required")
                continue
            value, check = getattr(self, field.name), type_of(field)[1]
            if flag.choices:
                choices = ", ".join(map(str, flag.choices))
                check = Check(f"one of {choices}", flag.choices.__contains__)
            if check is not None and not check.accepts(value):
                raise SettingError(f"`{field.name}` must be {check.expected}, not {value!r:.60}")

    def given(self, *names: str) -> dict[str, Any]:
        """Return the settings that the user gave, of those named or else of all the keywords."""
        names = names or tuple(x for x, flag in flags_of(self).items() if not flag.command_only)
        values = {name: getattr(self, name) for name in names}
        return {name: x for name, x in values.items() if x is not None and x is not False}

    def written_paths(self) -> dict[str, PathLike]:
        """Return the files and folders that the run is to write, by their settings."""
        paths = {field.name for field in dataclasses.fields(self) if type_of(field)[1] is _A_PATH}
        outputs = paths & {name for name, flag in flags_of(self).items() if flag.group == OUTPUTS}
        return {name: path for name, path in self.given().items() if name in outputs}

    def reserved_outputs(self) -> list[PathLike]:
        """Check and return the outputs that no other run may write while this one lasts."""
        outputs = self.written_paths()
        for name, path in outputs.items():
            check_outside(path, {other: x for other, x in outputs.items() if other != name})
        return list(outputs.values())

    def in_force(self) -> contextlib.AbstractContextManager:
        """Return the context of the run, for settings that apply to everything that it calls."""
        return contextlib.nullcontext()

    def require(self, needed: str, *, by: Sequence[str]) -> None:
        """Refuse any of the settings `by` that is given without the `needed` one."""
        for name in self.given(*by):
            if not self.given(needed):
                raise SettingError(f"`{name}` needs `{needed}`")

    def refuse(self, names: Sequence[str], reason: str) -> None:
        """Refuse any of these settings, with a reason that follows the setting's name."""
        for name in self.given(*names):
            raise SettingError(f"`{name}` {reason}")


def recipe(
    settings_class: Callable[Keywords, AnySettings],
) -> Callable[[Callable[[AnySettings], AnyResult]], Callable[Keywords, AnyResult]]:
    """Turn a function of one settings object into a recipe, which takes the settings' fields.

    The recipe keeps the class as `settings_class`, and the function as `run`. Its docstring must
    end in an `Args:` section, or have none, since each flag's description is added there.
    """
    flags = flags_of(settings_class)
    keywords = {
        name: parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(settings_class).parameters.items()
        if name not in flags or not flags[name].command_only
    }

    def decorate(run: Callable[[AnySettings], AnyResult]) -> Callable[Keywords, AnyResult]:
        def run_alone(settings: AnySettings) -> AnyResult:
            with contextlib.ExitStack() as stack:
                for path in settings.reserved_outputs():
                    stack.enter_context(reserved(path))
                stack.enter_context(settings.in_force())
                return run(settings)

        @functools.wraps(run)
        def call(*args: Keywords.args, **kwargs: Keywords.kwargs) -> AnyResult:
            for name in sorted(kwargs.keys() - keywords.keys()):
                raise TypeError(f"unexpected keyword {name!r}: {_suggestion(name, [*keywords])}")
            return run_alone(settings_class(*args, **kwargs))

        lines = [inspect.cleandoc(run.__doc__ or "")]
        if "Args:" not in lines[0]:
            lines.append("\nArgs:")
        lines += [f"    {name}: {flags[name].description}." for name in keywords if name in flags]
        call.__doc__ = "\n".join(lines)
        signature = inspect.signature(run).replace(parameters=[*keywords.values()])
        vars(call).update(settings_class=settings_class, run=run_alone, __signature__=signature)
        return call

    return decorate


def _suggestion(name: str, known: Sequence[str]) -> str:
    nearest = difflib.get_close_matches(name, known, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"the settings are {', '.join(known)}"
