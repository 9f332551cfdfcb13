"""The `tfseqgen` command: one thin module for each subcommand.

`--help` and a usage error must not wait for TensorFlow. So these modules import only what needs
none, and a command's `run` imports the rest once it has checked its flags.
"""

import argparse
import atexit
import contextlib
import errno
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tqdm

import tfseqgen
from tfseqgen import runtime
from tfseqgen.cli import align, embed, export, generate, images, rate, score, train, tune, unpaired
from tfseqgen.cli.arguments import Parser, spelled_with_flags
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.pretrained.names import is_pretrained

COMMANDS = (train, generate, rate, tune, unpaired, export, score, images, align, embed)
_LARGE_MODEL_BYTES = 100 * 2**20
USER_MISTAKE = 2
INTERRUPTED = 130
BROKEN_PIPE = 141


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
    atexit.register(gc.freeze)  # Or Python spends a second on TensorFlow's objects as it ends.
    if runtime.is_quiet():
        runtime.around_import("tensorflow", _quieting_its_loggers)
    if isinstance(sys.stdout, io.TextIOWrapper):  # UTF-8 like the input, in any locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", InputWarning)
            warnings.showwarning = _show_warning
            arguments = make_parser().parse_args(argv)
            if not _has_large_ops(arguments):
                runtime.give_each_op_one_thread()
            with _strategy_scope(getattr(arguments, "strategy", None)):
                arguments.run(arguments)
            sys.stdout.flush()
    except InputError as error:
        print(f"tfseqgen: error: {spelled_with_flags(error)}", file=sys.stderr)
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


@contextlib.contextmanager
def _quieting_its_loggers() -> Iterator[None]:
    yield
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)


def _strategy_scope(name: str | None) -> contextlib.AbstractContextManager:
    if name is None:
        return contextlib.nullcontext()

    from tfseqgen.cli.strategies import distributed

    return distributed(name)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tqdm.tqdm.write(f"tfseqgen: warning: {message}", file=sys.stderr)


def _has_large_ops(arguments: argparse.Namespace) -> bool:
    """A pretrained network is one chain of them, and a user's own extractor may well be."""
    if getattr(arguments, "extractor", "").endswith(".keras"):
        return True
    model = getattr(arguments, "model", None) or getattr(arguments, "start_from", None)
    if model is None:
        return False
    return is_pretrained(model) or (
        Path(model).is_file() and Path(model).stat().st_size > _LARGE_MODEL_BYTES
    )
