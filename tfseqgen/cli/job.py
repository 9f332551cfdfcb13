"""What every command that trains shares: limits, checkpoints, logs, and a clean end on Ctrl-C."""

import argparse
import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.strategies import STRATEGIES
from tfseqgen.engine.checkpoint import DEFAULT_SECONDS, Checkpoint
from tfseqgen.engine.scalar_logs import ScalarLogs
from tfseqgen.engine.stop_on_interrupt import StopOnInterrupt
from tfseqgen.errors import InputError

FLAGS = ("minutes", "seed", "strategy", "checkpoint", "checkpoint_every", "tensorboard")
# A run may be resumed with these changed, since none has a say in what is learned.
_BESIDE_THE_RUN = (
    *("run", "json", "out", "export", "beam"),
    *("strategy", "checkpoint", "checkpoint_every", "tensorboard"),
)


def add_job_arguments(parser: argparse.ArgumentParser, *, default_limit: str) -> None:
    add = parser.add_argument_group("the run").add_argument
    add("--minutes", type=kinds.positive, help=f"a limit on training (default: {default_limit})")
    add("--seed", type=kinds.seed, help="default: 0")
    add("--checkpoint", metavar="DIR", help="to resume from (default: beside the --out file)")
    every = f"default: {DEFAULT_SECONDS}"
    add("--checkpoint-every", type=kinds.positive, metavar="SECONDS", help=every)
    add("--tensorboard", metavar="DIR", help="write logs for TensorBoard there")
    add("--strategy", choices=STRATEGIES, help="all this machine's GPUs, or TF_CONFIG's workers")


class Job:
    """Making one checks its folders and sets the seed.

    Args:
        inputs: the flags that name files to learn from. A checkpoint knows them by their contents.
        outputs: the command's own flags that say only what to write once it has learned.
    """

    def __init__(
        self, arguments: argparse.Namespace, inputs: Sequence[str], outputs: Sequence[str] = ()
    ) -> None:
        folder = arguments.checkpoint or (arguments.out and f"{arguments.out}.checkpoint")
        if arguments.export:
            kinds.check_outside(
                arguments.export, checkpoint=folder, tensorboard=arguments.tensorboard
            )
        self.seed = arguments.seed or 0
        keras.utils.set_random_seed(self.seed)
        self._stop = StopOnInterrupt()
        self.callbacks: list[Any] = [self._stop]
        if arguments.tensorboard is not None:
            self.callbacks.append(ScalarLogs(arguments.tensorboard))
        self._checkpoint = None
        if folder:
            every = arguments.checkpoint_every or DEFAULT_SECONDS
            run = _identity(arguments, inputs, (*_BESIDE_THE_RUN, *outputs))
            self._checkpoint = Checkpoint(folder, every=every, run=run)
            self.callbacks.append(self._checkpoint)
        elif arguments.checkpoint_every:
            raise InputError("--checkpoint-every needs --checkpoint or --out")

    @property
    def interrupted(self) -> bool:
        return self._stop.interrupted

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        """Train and save inside this. An interrupted run exits once that is done."""
        with self._stop:
            yield
        if self.interrupted:
            if self._checkpoint is not None:
                kinds.note(f"The same command goes on from {self._checkpoint.folder}.")
            raise KeyboardInterrupt

    def finish(self) -> None:
        """Once every result is safe."""
        if self._checkpoint is not None:
            self._checkpoint.remove()


def _identity(
    arguments: argparse.Namespace, inputs: Sequence[str], ignored: Sequence[str]
) -> dict[str, Any]:
    """Only the flags that were given, so that a later release's new ones change nothing."""
    flags = {
        name: value
        for name, value in vars(arguments).items()
        if name not in ignored and value is not None and value is not False
    }
    for name in flags.keys() & set(inputs):
        flags[name] = [*map(_digest, np.atleast_1d(flags[name]))]
    return flags


def _digest(path: str) -> str:
    if not Path(path).is_file():  # A pipe can be read only once.
        return "a stream"
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
