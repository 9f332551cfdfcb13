"""Write one line of output for each line of input."""

import argparse
import json
import sys
from collections.abc import Iterable, Sequence

from tfseqgen.cli import arguments as kinds
from tfseqgen.cli import sampling
from tfseqgen.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds.add_model(parser)
    parser.add_argument("--input", metavar="FILE", help="default: standard input")
    parser.add_argument("--to", metavar="DOMAIN", help="to write (default: the model's last)")
    sampling.add_sampler_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    if (arguments.n_best or 1) > 1 and not arguments.json:
        raise InputError("--n-best needs --json: plain output has one line for each input")
    sampling.check_sampler_arguments(arguments)

    model = sampling.load_model(arguments)
    sampler = sampling.chosen_sampler(arguments, model)
    settings = {"to": sampling.chosen_domain(arguments, model), "max_length": arguments.max_length}
    for lines in _requests(arguments.input):
        for found in model.iter_generate(lines, sampler=sampler, **settings):
            line = found[0].text.replace("\r", "\\r").replace("\n", "\\n")
            if arguments.json:
                n_best = {"n_best": [each._asdict() for each in found]} if arguments.n_best else {}
                line = json.dumps({**found[0]._asdict(), **n_best}, ensure_ascii=False)
            print(line)
        sys.stdout.flush()


def _requests(path: str | None) -> Iterable[Sequence[str]]:
    """All the lines at once, or one by one as a person types them."""
    from tfseqgen.text import Lines, stream_lines
    from tfseqgen.text.reading import decode_lines

    if path not in (None, "-"):
        return [stream_lines(path)]
    lines = decode_lines(sys.stdin.buffer, "standard input")
    if not sys.stdin.isatty():
        return [Lines(lines)]
    kinds.note("Type a line and press Enter. Ctrl-D ends.")
    return ([line] for line in lines)
