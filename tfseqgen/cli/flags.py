"""From a recipe's settings to its command's flags, and back. Cyclopts does the parsing."""

import dataclasses
import inspect
import itertools
import re
import typing
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any

from cyclopts import Group, Parameter, Token

from tfseqgen.errors import InputError
from tfseqgen.recipes.settings import ARGUMENTS, RUN, Flag, flags_of, type_of
from tfseqgen.recipes.shared_settings import INPUTS, LIMITS, OUTPUTS

# Any other heading stands between the limits and the run, in the order of its first flag.
_GROUP_ORDER = {ARGUMENTS: -4, INPUTS: -3, OUTPUTS: -2, LIMITS: -1, RUN: 1}


def settings_reader(settings_class: Any) -> Callable[..., dict[str, Any]]:
    """Return a function with a parameter for each flag, which returns the values given by field."""
    flags = flags_of(settings_class)
    titles = dict.fromkeys(flag.group for flag in flags.values())
    groups = {
        title: Group(title, sort_key=(_GROUP_ORDER.get(title, 0), index))
        for index, title in enumerate(titles)
    }
    # A command's own fields come after those that it inherits, but its texts matter most.
    fields = sorted(dataclasses.fields(settings_class), key=lambda field: bool(field.kw_only))
    parameters = [
        _parameter(x, groups[flags[x.name].group], is_listed=x.name not in settings_class.unlisted)
        for x in fields
        if x.name in flags
    ]
    signature = inspect.Signature(parameters)

    def read(*args: Any, **kwargs: Any) -> dict[str, Any]:
        values = signature.bind(*args, **kwargs).arguments
        return {name: list(x) if _takes_several(flags[name]) else x for name, x in values.items()}

    read.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    vars(read)["__signature__"] = signature
    return read


def one_value_a_flag(words: Sequence[str], settings_class: Any) -> Iterator[str]:
    """Yield a command line with `--references a b` as `--references a --references b`.

    Cyclopts could take several values itself, but would also take those after `--references=a`. And
    where a text may begin with a hyphen, it would take the next flag for a forgotten text.
    """
    flags = {x: flag for name, flag in flags_of(settings_class).items() for x in _names(name, flag)}
    flags = {name: flag for name, flag in flags.items() if flag.group != ARGUMENTS}
    listing = None
    for previous, word in itertools.pairwise(["", *words]):
        if previous in flags and flags[previous].metavar == "TEXT" and word.split("=")[0] in flags:
            raise InputError(f"{previous} requires an argument; for that text, {previous}={word}")
        if word.startswith("-") and word != "-":
            listing = word if word in flags and _takes_several(flags[word]) else None
        elif listing and previous != listing:
            yield listing
        yield word


def spell_as_flags(message: str, settings_class: Any) -> str:
    """Replace each `setting` that a message names with its flag or positional argument."""
    spellings = {name: _names(name, flag)[0] for name, flag in flags_of(settings_class).items()}
    return re.sub(r"`(\w+)`", lambda match: spellings.get(match[1], match[0]), message)


def _names(name: str, flag: Flag) -> Sequence[str]:
    if flag.group == ARGUMENTS:
        return str(flag.metavar).split()[:1]
    return flag.names or [f"--{name.replace('_', '-')}"]


def _takes_several(flag: Flag) -> bool:
    return str(flag.metavar).endswith("...")


def _parameter(field: dataclasses.Field, group: Group, *, is_listed: bool) -> inspect.Parameter:
    flag, (hint, _) = field.metadata["flag"], type_of(field)
    is_list = typing.get_origin(hint) is list
    if is_list:
        hint = list[str]
    elif hint not in (int, float, bool, tuple[float, float]):
        hint = str
    kind: Any = inspect.Parameter.KEYWORD_ONLY
    default = inspect.Parameter.empty if flag.required else None
    if flag.group == ARGUMENTS:
        kind = inspect.Parameter.POSITIONAL_ONLY
        if is_list:  # Only then may flags stand among the values.
            kind, hint = inspect.Parameter.VAR_POSITIONAL, str
    options = Parameter(
        name=_names(field.name, flag),
        group=group,
        metavar=flag.metavar,
        help=flag.description,
        required=flag.required,
        converter=_whole_number if hint is int else None,
        allow_leading_hyphen=flag.metavar == "TEXT",
        allow_repeating=True,  # The last one counts, unless they make a list.
        negative=(),
        json_list=False,
        show=is_listed,
        show_default=False,
    )
    if default is None and kind != inspect.Parameter.VAR_POSITIONAL:
        hint |= None  # Once Pydantic has been imported, Cyclopts checks the default's type too.
    return inspect.Parameter(field.name, kind, default=default, annotation=Annotated[hint, options])


def _whole_number(_: Any, tokens: Sequence[Token]) -> int:
    """Convert a flag's value, where Cyclopts's own converter would round 1.5."""
    try:
        return int(tokens[-1].value)
    except ValueError:
        raise ValueError(f"{tokens[-1].value!r} is not a whole number") from None
