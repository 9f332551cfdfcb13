"""The flags that name the texts of `train` and `tune`, and a table's columns."""

import argparse
from typing import Any

from tfseqgen import text
from tfseqgen.cli import arguments as kinds
from tfseqgen.errors import InputError

TABLES = "a CSV, TSV, JSON Lines or Parquet file"


def add_corpus_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--source", metavar="FILE", help="the inputs, one a line; leave out for a language model")
    add("--target", metavar="FILE", help="the outputs, one a line")
    add("--valid-source", metavar="FILE", help="the validation set (default: hold some out)")
    add("--valid-target", metavar="FILE")
    add("--data", metavar="TABLE", help=f"in place of --source and --target: {TABLES}")
    add("--valid-data", metavar="TABLE", help="the validation set (default: hold some out)")
    add_column_arguments(parser)


def add_old_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--old-source", metavar="FILE", help="with --from: lines of its old task, to score it on")
    add("--old-target", metavar="FILE")
    add("--old-data", metavar="TABLE", help="the same, as a table")


def old_data(arguments: argparse.Namespace) -> Any:
    files = kinds.given(arguments, "old_source", "old_target")
    if arguments.start_from is None and (given := [*files, *kinds.given(arguments, "old_data")]):
        raise InputError(f"{kinds.flag(given[0])} shows what a model forgets, so it needs --from")
    if arguments.old_data is not None:
        if files:
            raise InputError("--old-data cannot go with --old-source or --old-target")
        return text.read_table(arguments.old_data, keep_columns=False, **given_columns(arguments))
    if list(files) == ["old_source"]:
        raise InputError("--old-source needs --old-target")
    return tuple(files.values()) or None


def add_column_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--source-column", metavar="NAME", help="default: source, or prompt")
    parser.add_argument("--target-column", metavar="NAME", help="default: target, or completion")


def given_columns(arguments: argparse.Namespace) -> dict[str, str]:
    columns = kinds.given(arguments, "source_column", "target_column")
    if columns and arguments.data is None and getattr(arguments, "old_data", None) is None:
        raise InputError(f"{kinds.flag(next(iter(columns)))} needs --data")
    return columns


def corpus_arguments(
    arguments: argparse.Namespace, *, keep_columns: bool = False
) -> dict[str, Any]:
    """A recipe's `sources`, `targets` and `validation_data`."""
    columns = given_columns(arguments)
    if arguments.data is None:
        if arguments.valid_data is not None:
            raise InputError("--valid-data needs --data")
        sides = {"sources": arguments.source, "targets": arguments.target}
        return {**sides, "validation_data": _validation_files(arguments)}
    if names := [*kinds.given(arguments, "source", "target", "valid_source", "valid_target")]:
        raise InputError(f"{kinds.flag(names[0])} is for files of lines, and cannot go with --data")
    tables = {"sources": arguments.data, "validation_data": arguments.valid_data}
    return {
        name: text.read_table(path, keep_columns=keep_columns, **columns)
        for name, path in tables.items()
        if path
    }


def _validation_files(arguments: argparse.Namespace) -> tuple[str, ...] | None:
    sides = kinds.given(arguments, "source", "target")
    paths = kinds.given(arguments, "valid_source", "valid_target")
    if paths and list(paths) != [f"valid_{side}" for side in sides]:
        wanted = " and ".join(f"--valid-{side}" for side in sides)
        raise InputError(f"for a validation set of your own, give {wanted}")
    return tuple(paths.values()) or None
