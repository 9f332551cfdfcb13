"""Collect human feedback for RLHF or DPO, in the terminal or on a web page."""

import argparse
import signal

from tfseqgen.cli import arguments as kinds
from tfseqgen.errors import InputError

_TEXTS_FROM_NOTHING = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    kinds.add_model(parser)
    add("other_model", nargs="?", metavar="OTHER_MODEL", help="with --web: compare the two, blind")
    add("--web", action="store_true", help="serve a page on which several people can rate")
    add("--host", metavar="ADDRESS", help="for the page (default: 127.0.0.1, this machine alone)")
    add("--port", type=kinds.whole, help="default: 8765")
    add("--input", metavar="FILE", help="the prompts, one a line; a language model needs none")
    kinds.add_column(parser, "the input")
    add("--out", required=True, metavar="RATINGS.jsonl", help="each answer is added at once")
    add("--pairs", action="store_true", help="collect preference pairs in place of scores")
    add("--scale", type=float, nargs=2, metavar=("LOW", "HIGH"), help="default: 1 5")
    add("--temperature", type=kinds.positive, metavar="T", help="of the replies (default: 1)")
    add("--seed", type=kinds.seed, help="default: 0")


def run(arguments: argparse.Namespace) -> None:
    if arguments.pairs and arguments.scale:
        raise InputError("--scale is for scores, and cannot go with --pairs")
    if not arguments.web and kinds.given(arguments, "other_model", "host", "port"):
        raise InputError("a second model, --host and --port need --web")
    if arguments.other_model == arguments.model:
        raise InputError("a comparison needs two different models")
    if arguments.other_model and arguments.scale:
        raise InputError("--scale is for scores, and two models are compared in pairs")
    if arguments.column and arguments.input is None:
        raise InputError("--column needs --input")

    from tfseqgen import ratings
    from tfseqgen.data.tables.examples import column_or_lines
    from tfseqgen.generation.loading import load_generator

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
    if arguments.web:
        models = {arguments.model: model}
        if arguments.other_model:
            models[arguments.other_model] = load_generator(
                arguments.other_model, chat=arguments.chat
            )
        settings |= kinds.given(arguments, "host", "port")
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # It ends as Ctrl-C does.
        found = ratings.rate_on_web(models, prompts, arguments.out, **settings)
        kinds.print_result(arguments, {"file": arguments.out, **found.to_dict()}, str(found))
        return
    count = len(ratings.rate(model, prompts, arguments.out, **settings))
    kinds.note("")
    summary = f"{arguments.out} holds {count} {'rating' if count == 1 else 'ratings'}."
    kinds.print_result(arguments, {"file": arguments.out, "ratings": count}, summary)
