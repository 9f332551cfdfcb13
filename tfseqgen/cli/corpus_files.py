"""The flags that name the texts of `train` and `tune`."""

import argparse

from tfseqgen.cli import arguments as kinds
from tfseqgen.errors import InputError


def add_corpus_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--source", metavar="FILE", help="the inputs, one a line; leave out for a language model")
    add("--target", metavar="FILE", help="the outputs, one a line")
    add("--valid-source", metavar="FILE", help="lines to judge by (default: hold some out)")
    add("--valid-target", metavar="FILE")


def validation_files(arguments: argparse.Namespace) -> tuple[str, ...] | None:
    sides = kinds.given(arguments, "source", "target")
    paths = kinds.given(arguments, "valid_source", "valid_target")
    if paths and list(paths) != [f"valid_{side}" for side in sides]:
        wanted = " and ".join(f"--valid-{side}" for side in sides)
        raise InputError(f"to judge by files of your own, give {wanted}")
    return tuple(paths.values()) or None
