"""What the commands' arguments and results have in common."""

import argparse
import json
import math
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from tfseqgen import samplers
from tfseqgen.engine.loading import load
from tfseqgen.engine.text_model import TextModel
from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator

_STANDARD_OUTPUT = 1


class Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def _number(convert: type, holds: Callable[[Any], bool], wanted: str) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            if holds(value := convert(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return parse


count = _number(int, lambda value: value > 0, "a whole number above 0")
seed = _number(int, lambda value: 0 <= value < 2**31, "a whole number from 0 to 2147483647")
positive = _number(float, lambda value: 0 < value < math.inf, "a number above 0")
non_negative = _number(float, lambda value: 0 <= value < math.inf, "a number of 0 or more")


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options that the user set, so that the library's defaults stand for the others."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def check_outputs(
    arguments: argparse.Namespace, inputs: Sequence[str], **checks: Callable[[str], None]
) -> None:
    """Run each given output's check, and refuse one that would replace an input or another."""
    paths = given(arguments, *inputs, *checks)
    for name, path in given(arguments, *checks).items():
        checks[name](path)
        if _is_standard_output(path):
            raise InputError(f"{path}: the command's own output is redirected to the same file")
        check_outside(path, **{other: paths[other] for other in paths.keys() - {name}})


def check_outside(output: str, **others: str | Sequence[str] | None) -> None:
    """Refuse an output that is, or holds, one of the paths of the other flags."""
    for name, paths in sorted(others.items()):
        for each in () if paths is None else np.atleast_1d(paths):
            if Path(each).resolve().is_relative_to(Path(output).resolve()):
                role = name.replace("_", "-")
                raise InputError(f"{output}: writing there would replace {each} ({role})")


def _is_standard_output(path: str) -> bool:
    return Path(path).is_file() and os.path.samestat(Path(path).stat(), os.fstat(_STANDARD_OUTPUT))


def add_sampler_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--beam", type=count, metavar="N", help="beam search of this width")
    parser.add_argument("--length-penalty", type=non_negative, metavar="A", help="default: 1")
    parser.add_argument("--n-best", type=count, metavar="N", help="outputs a line, with --beam")
    parser.add_argument("--temperature", type=positive, metavar="T", help="sample at random")
    parser.add_argument("--top-k", type=count, metavar="K", help="sample among the K likeliest")
    parser.add_argument("--top-p", type=positive, metavar="P", help="or the likeliest share P")
    parser.add_argument("--seed", type=seed, help="makes sampling repeatable")
    parser.add_argument("--max-length", type=count, metavar="N", help="of an output, in tokens")


def chosen_sampler(arguments: argparse.Namespace, model: Generator) -> samplers.Sampler:
    search = given(arguments, "length_penalty", "n_best")
    chance = given(arguments, "temperature", "top_k", "top_p")
    if arguments.beam is not None:
        if chance:
            raise InputError("--beam cannot go with --temperature, --top-k or --top-p")
        return samplers.Beam(arguments.beam, **search)
    if search:
        raise InputError("--length-penalty and --n-best need --beam")
    if chance or isinstance(model.default_sampler, samplers.Random):
        return samplers.Random(seed=arguments.seed, **chance)
    return model.default_sampler


def chosen_domain(arguments: argparse.Namespace, model: Generator) -> str | None:
    index = model.domain_index(arguments.to)
    if model.domains and arguments.to is None:
        note(f"Writing {model.domains[index]}; --to chooses among {', '.join(model.domains)}.")
    return arguments.to


def load_generator(path: str) -> Generator:
    model = load(path)
    if not isinstance(model, Generator):
        raise InputError(f"{path}: holds a {type(model).__name__}, which does not write text")
    return model


def save(arguments: argparse.Namespace, model: TextModel, **export_settings: Any) -> str:
    """Write `--out` and `--export`, and say so."""
    save_without_optimizer(model, arguments.out)
    if arguments.export is None:
        return f"Saved {arguments.out}."
    model.export(arguments.export, **export_settings)
    return f"Saved {arguments.out} and exported it to {arguments.export}."


def save_without_optimizer(model: TextModel, path: str) -> None:
    model.compile()  # Drops the optimizer's state, which is most of the file.
    model.save(path)


def note(message: str) -> None:
    print(message, file=sys.stderr)


def print_result(arguments: argparse.Namespace, result: dict[str, Any], text: str) -> None:
    print(json.dumps(result, ensure_ascii=False) if arguments.json else text)
