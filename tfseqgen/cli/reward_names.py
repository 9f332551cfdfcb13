"""The rewards that `--reward` can name."""

import inspect
import math
import runpy
import sys
from pathlib import Path

from tfseqgen import rewards
from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator

NAMES = "bleu, chrf, rouge, rouge1, rouge2, length, length:WORDS or FILE.py:FUNCTION"


def parse_rewards(specs: list[str], model: Generator) -> rewards.Reward:
    """One reward from one or more of NAME or NAME=WEIGHT."""
    terms = []
    for spec in specs:
        name, equals, weight = spec.partition("=")
        try:
            factor = float(weight) if equals else 1.0
        except ValueError:
            factor = math.nan
        if not math.isfinite(factor):
            raise InputError(f"--reward {spec}: the weight {weight!r} is not a number")
        terms.append((_named(name, model), factor))
    return terms[0][0] if len(terms) == 1 and terms[0][1] == 1 else rewards.WeightedSum(terms)


def _named(name: str, model: Generator) -> rewards.Reward:
    path, _, function = name.rpartition(":")
    if path.endswith(".py"):
        return _from_file(Path(path), function)
    if name.endswith(".py"):
        raise InputError(f"--reward {name}: name the function too, as {name}:FUNCTION")
    match name.lower().split(":"):
        case ["bleu"]:
            is_raw = getattr(model.target_tokenizer, "split_punctuation", True)
            return rewards.Bleu(tokenize="13a" if is_raw else "none")
        case ["chrf"]:
            return rewards.Chrf()
        case ["rouge" | "rougel"]:
            return rewards.Rouge()
        case ["rouge1" | "rouge2" as variant]:
            return rewards.Rouge(variant=variant[-1])
        case ["length"]:
            return rewards.Length()
        case ["length", words] if words.isdecimal():
            return rewards.Length(int(words))
    raise InputError(f"--reward {name}: not one of {NAMES}")


def _from_file(path: Path, function: str) -> rewards.Reward:
    if not path.is_file():
        raise InputError(f"{path}: cannot read: No such file")
    sys.path.insert(0, str(path.resolve().parent))  # As for a script: it may import its neighbours.
    try:
        reward = runpy.run_path(str(path)).get(function)
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
    if not callable(reward):
        raise InputError(f"{path}: defines no function named {function}")
    try:
        inspect.signature(reward).bind(None)
    except TypeError as error:
        raise InputError(f"{path}: {function} must take one argument, the samples") from error
    return reward
