"""Write one line of output for each line of input, or a table back with one more column."""

import argparse
import functools
import json
import sys
from collections.abc import Callable, Iterable
from typing import Any

from tfseqgen.cli import arguments as kinds
from tfseqgen.cli import sampling
from tfseqgen.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds.add_model(parser)
    parser.add_argument("--input", metavar="FILE", help="default: standard input")
    kinds.add_column(parser, "the input")
    parser.add_argument("--output-column", metavar="NAME", help="to add to it (default: output)")
    parser.add_argument("--to", metavar="DOMAIN", help="to write (default: the model's last)")
    parser.add_argument(
        "--sentences", action="store_true", help="answer each line sentence by sentence"
    )
    sampling.add_sampler_arguments(parser)
    add = parser.add_argument_group("best-of-n").add_argument
    add("--best-of", type=kinds.count, metavar="N", help="sample N outputs, and keep the best")
    add("--reward", action="append", metavar="NAME[=WEIGHT]", help="that chooses, as for tune")


def run(arguments: argparse.Namespace) -> None:
    if (arguments.n_best or 1) > 1 and not arguments.json:
        raise InputError("--n-best needs --json: plain output has one line for each input")
    sampling.check_sampler_arguments(arguments)
    if len(kinds.given(arguments, "best_of", "reward")) == 1:
        raise InputError("--best-of and --reward need each other")
    if arguments.best_of and arguments.beam:
        raise InputError("--best-of samples at random, and cannot go with --beam")
    if arguments.column is not None:
        _answer_table(arguments)
        return
    if arguments.output_column is not None:
        raise InputError("--output-column needs --column")

    controls = sampling.chosen_controls(arguments)
    model = sampling.load_model(arguments)
    model.starts_eagerly = True
    generate = _generator(arguments, model, controls)
    for found in generate(_inputs(arguments.input)):
        line = found[0].text.replace("\r", "\\r").replace("\n", "\\n")
        if arguments.json:
            n_best = {"n_best": [each._asdict() for each in found]} if arguments.n_best else {}
            line = json.dumps({**found[0]._asdict(), **n_best}, ensure_ascii=False)
        print(line, flush=True)


def _generator(
    arguments: argparse.Namespace, model: Any, controls: dict[str, Any]
) -> Callable[[Any], Iterable[Any]]:
    return functools.partial(
        model.iter_generate,
        sampler=_sampler(arguments, model),
        to=sampling.chosen_domain(arguments, model),
        max_length=arguments.max_length,
        sentences=arguments.sentences,
        **controls,
    )


def _sampler(arguments: argparse.Namespace, model: Any) -> Any:
    if arguments.best_of is None:
        return sampling.chosen_sampler(arguments, model)
    from tfseqgen.recipes.reward_names import parse_rewards
    from tfseqgen.samplers import BestOf

    reward = parse_rewards(arguments.reward, model)
    return BestOf(arguments.best_of, reward, sampler=sampling.random_sampler(arguments))


def _answer_table(arguments: argparse.Namespace) -> None:
    from tfseqgen.data.tables.examples import read_prompts
    from tfseqgen.data.tables.opening import open_table_file, read_text_table, suffix_of

    if arguments.json:
        raise InputError("--json cannot go with --column, which gives the table in its own format")
    headers, added = [[arguments.column]], arguments.output_column or "output"
    if arguments.input in (None, "-"):
        table = read_text_table(sys.stdin.buffer, "standard input", headers)
    else:
        table = open_table_file(arguments.input, headers)
    if suffix_of(table.name) == ".parquet" and sys.stdout.isatty():
        raise InputError("a Parquet table is not for a terminal: add > FILE.parquet")
    if table.has(added):
        raise InputError(
            f"{table.name}: has a column {added} already; give another --output-column"
        )
    inputs: Any = read_prompts(table, arguments.column)
    controls = sampling.chosen_controls(arguments)
    model = sampling.load_model(arguments)
    if isinstance(inputs, list):
        from tfseqgen.recipes.given_texts import prompt_maker

        make_prompt = prompt_maker(model)
        inputs = [make_prompt(messages) if messages else "" for messages in inputs]
    outputs = (found[0].text for found in _generator(arguments, model, controls)(inputs))
    table.write_with(added, outputs, sys.stdout.buffer)


def _inputs(path: str | None) -> Any:
    """A file is read and checked whole. A pipe or a terminal is answered as its lines come."""
    from tfseqgen.data.arriving_lines import ArrivingLines
    from tfseqgen.data.lines import Lines
    from tfseqgen.data.reading import decode_lines
    from tfseqgen.data.tables.examples import column_or_lines

    if path not in (None, "-"):
        return column_or_lines(path, None)
    if sys.stdin.isatty():
        kinds.note("Type a line and press Enter. Ctrl-D ends.")
    elif sys.stdin.seekable():
        return Lines(decode_lines(sys.stdin.buffer, "standard input"))
    return ArrivingLines(sys.stdin.buffer, "standard input")
