"""Rate a model's replies in the terminal, for `tune --ratings` to learn from."""

import argparse

from tfseqgen.cli import arguments as kinds
from tfseqgen.errors import InputError

_TEXTS_FROM_NOTHING = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    kinds.add_model(parser)
    add("--input", metavar="FILE", help="the prompts, one a line; a language model needs none")
    kinds.add_column(parser, "the input")
    add("--out", required=True, metavar="RATINGS.jsonl", help="each answer is added at once")
    add("--pairs", action="store_true", help="choose between two replies, and give no scores")
    add("--scale", type=float, nargs=2, metavar=("LOW", "HIGH"), help="default: 1 5")
    add("--temperature", type=kinds.positive, metavar="T", help="of the replies (default: 1)")
    add("--seed", type=kinds.seed, help="default: 0")


def run(arguments: argparse.Namespace) -> None:
    if arguments.pairs and arguments.scale:
        raise InputError("--scale is for scores, and cannot go with --pairs")
    if arguments.column and arguments.input is None:
        raise InputError("--column needs --input")

    from tfseqgen import ratings
    from tfseqgen.generation.loading import load_generator
    from tfseqgen.text.tables.examples import column_or_lines

    model = load_generator(arguments.model, chat=arguments.chat)
    if arguments.input is not None:
        lines = column_or_lines(arguments.input, arguments.column)
        prompts = [line for line in lines if line.strip()]
        if not prompts:
            raise InputError(f"{arguments.input}: every line is blank")
    elif not model.is_conditional:
        prompts = [""] * _TEXTS_FROM_NOTHING
    else:
        raise InputError(f"{arguments.model}: this model needs prompts; give --input")
    settings = kinds.given(arguments, "pairs", "scale", "temperature", "seed")
    count = len(ratings.rate(model, prompts, arguments.out, **settings))
    kinds.note("")
    summary = f"{arguments.out} holds {count} {'rating' if count == 1 else 'ratings'}."
    kinds.print_result(arguments, {"file": arguments.out, "ratings": count}, summary)
