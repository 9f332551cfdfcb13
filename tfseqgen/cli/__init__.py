"""The `tfseqgen` command: one thin module for each subcommand."""

import errno
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
import tqdm

import tfseqgen
from tfseqgen.cli import align, embed, export, generate, images, rate, score, train, tune, unpaired
from tfseqgen.cli.arguments import Parser
from tfseqgen.cli.strategies import distributed
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.runtime import give_each_op_one_thread, is_quiet

COMMANDS = (train, generate, rate, tune, unpaired, export, score, images, align, embed)
USER_MISTAKE, INTERRUPTED, BROKEN_PIPE = 2, 130, 141


def make_parser() -> Parser:
    parser = Parser(prog="tfseqgen", description=tfseqgen.__doc__)
    parser.add_argument("--version", action="version", version=tfseqgen.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if is_quiet():
        for logger in (tf.get_logger(), logging.getLogger("absl")):
            logger.setLevel(logging.ERROR)
    if isinstance(sys.stdout, io.TextIOWrapper):  # UTF-8 like the input, in any locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", InputWarning)
            warnings.showwarning = _show_warning
            arguments = make_parser().parse_args(argv)
            # A user's own network may well be one chain of large ops.
            if not getattr(arguments, "extractor", "").endswith(".keras"):
                give_each_op_one_thread()
            with distributed(arguments):
                arguments.run(arguments)
            sys.stdout.flush()
    except InputError as error:
        print(f"tfseqgen: error: {error}", file=sys.stderr)
        return USER_MISTAKE
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # Python would otherwise complain again as it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        print(f"tfseqgen: error: cannot write the output: {error.strerror}", file=sys.stderr)
        return USER_MISTAKE
    return 0


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tqdm.tqdm.write(f"tfseqgen: warning: {message}", file=sys.stderr)
