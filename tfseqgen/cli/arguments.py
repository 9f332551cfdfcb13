"""What the commands' arguments and results have in common."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Collection
from typing import Any, NoReturn

from tfseqgen.engine.options import STRATEGIES
from tfseqgen.errors import InputError, SettingError
from tfseqgen.recipes import settings, values

# Where a recipe's argument and its flag differ by more than their spelling.
_FLAGS = {"sources": "--source", "targets": "--target", "start_from": "--from"}
_OF_THE_COMMAND_ALONE = ("run", "json", "strategy")


class Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def parser_of(kind: values.Kind) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if kind.accepts(value := kind.parse(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {kind.wanted}")

    return parse


count = parser_of(values.COUNT)
whole = parser_of(values.WHOLE)
seed = parser_of(values.SEED)
positive = parser_of(values.POSITIVE)
non_negative = parser_of(values.NON_NEGATIVE)


def flag(name: str) -> str:
    return _FLAGS.get(name, f"--{name.replace('_', '-')}")


def spelled_with_flags(error: InputError) -> str:
    if not isinstance(error, SettingError):
        return str(error)
    return re.sub(r"`([a-z_]+)`", lambda match: flag(match[1]), str(error))


def add_settings(
    parser: argparse.ArgumentParser,
    table: type,
    *,
    required: Collection[str] = (),
    exactly_one_of: Collection[str] = (),
) -> None:
    """A flag for each setting of a table, and `--strategy`. The defaults are left to the recipe."""
    alternatives = parser.add_mutually_exclusive_group(required=True) if exactly_one_of else parser
    of_the_run = parser.add_argument_group("the run")
    shared = settings.table(settings.JobSettings)
    for name, setting in settings.table(table).items():
        group: Any = parser
        if name in exactly_one_of:
            group = alternatives
        elif name in shared:
            group = of_the_run
        options = _flag_options(setting)
        if name in required:
            options["required"] = True
        group.add_argument(flag(name), dest=name, **options)
    of_the_run.add_argument(
        "--strategy", choices=STRATEGIES, help="all this machine's GPUs, or TF_CONFIG's workers"
    )


def _flag_options(setting: settings.Setting) -> dict[str, Any]:
    if setting.kind is values.SWITCH:
        return {"action": "store_true", "help": setting.help}
    options = {"metavar": setting.metavar, "help": setting.help}
    if setting.default is not None:
        options["help"] = f"{setting.help} (default: {setting.default})"
    if setting.kind is values.REWARDS:
        return {**options, "action": "append"}
    if setting.kind.choices is not None:
        return {**options, "choices": setting.kind.choices}
    return {**options, "type": parser_of(setting.kind)}


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options that the user set, so that the library's defaults stand for the others."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def given_settings(arguments: argparse.Namespace, table: type) -> dict[str, Any]:
    return settings.chosen(table, given(arguments, *settings.table(table)))


def all_given(arguments: argparse.Namespace) -> dict[str, Any]:
    """For a command with no table of its own: all that describes its run."""
    found = given(arguments, *(vars(arguments).keys() - _OF_THE_COMMAND_ALONE))
    return {name: value for name, value in found.items() if value is not False}


def note(message: str) -> None:
    print(message, file=sys.stderr)


def print_result(arguments: argparse.Namespace, result: dict[str, Any], text: str) -> None:
    print(json.dumps(result, ensure_ascii=False) if arguments.json else text)


def add_column(parser: argparse.ArgumentParser, files: str) -> None:
    meaning = f"read this column of {files}, as a CSV, TSV, JSON Lines or Parquet table"
    parser.add_argument("--column", metavar="NAME", help=meaning)


def add_model(parser: argparse.ArgumentParser, *, chat: bool = True) -> None:
    parser.add_argument("model", metavar="MODEL", help=settings.MODEL_NAMES)
    if chat:
        meaning = "each input is a user's message, for a pretrained model's chat template"
        parser.add_argument("--chat", action="store_true", help=meaning)
