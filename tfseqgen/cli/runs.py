"""What the commands that train have in common: their files, limits and ending."""

import argparse
import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfseqgen import callbacks, models, samplers, text
from tfseqgen.cli import arguments as kinds
from tfseqgen.engine.text_model import check_model_path
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.models.export import check_export_path
from tfseqgen.text.batching import CutWarning, warn_of_cuts
from tfseqgen.text.reading import read_aligned

Sides = tuple[list[str], ...]


def add_run_arguments(parser: argparse.ArgumentParser, *, default_limit: str) -> None:
    add = parser.add_argument
    add("--source", metavar="FILE", help="the inputs, one a line; leave out for a language model")
    add("--target", metavar="FILE", help="the outputs, one a line")
    add("--valid-source", metavar="FILE", help="lines to judge by (default: hold some out)")
    add("--valid-target", metavar="FILE")
    add("--out", required=True, metavar="MODEL.keras", help="where to save the model")
    add("--export", metavar="DIR", help="also write a SavedModel")
    add("--beam", type=kinds.count, metavar="N", help="make the export search with a beam")
    add(
        "--minutes", type=kinds.positive, help=f"a limit on training; with neither, {default_limit}"
    )
    add("--epochs", type=kinds.count, help="a limit in passes over the data")
    add("--batch-tokens", type=kinds.count, metavar="N")
    add("--learning-rate", type=kinds.positive, metavar="RATE", help="at its peak")
    add("--seed", type=kinds.seed, default=0, help="default: 0")


class Run:
    """A run's files. Making one checks them all, before any long work."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        check_model_path(arguments.out)
        if arguments.export is not None:
            check_export_path(arguments.export)
            if Path(arguments.out).resolve().is_relative_to(Path(arguments.export).resolve()):
                raise InputError(f"{arguments.out}: lies inside --export, which is replaced whole")
        elif arguments.beam is not None:
            raise InputError("--beam says how the export searches, so it needs --export")
        self._sampler = None if arguments.beam is None else samplers.Beam(arguments.beam)

        paths = kinds.given(arguments, "source", "target")
        valid_paths = kinds.given(arguments, "valid_source", "valid_target")
        if valid_paths and list(valid_paths) != [f"valid_{side}" for side in paths]:
            wanted = " and ".join(f"--valid-{side}" for side in paths)
            raise InputError(f"to judge by files of your own, give {wanted}")
        self._files: list[tuple[int, str, list[str]]] = []
        self.training = self._read(*paths.values())
        if valid_paths:
            self.held_out = self._read(*valid_paths.values())
        else:
            self.training, self.held_out = text.hold_out(*self.training)
        self.validation_data = self.held_out if self.held_out[0] else None

    @contextlib.contextmanager
    def session(self, model: models.Generator) -> Iterator[callbacks.StopOnInterrupt]:
        """Train, `save` and report inside this; an interrupted run exits once that is done."""
        for side, path, lines in self._files:
            lengths = np.array([*map(len, model.tokenizers()[side].encode(lines))])
            warn_of_cuts(f"lines of {path}", lengths, model.max_length)
        held_out = len(self.held_out[0]) or "too few to have any"
        kinds.note(f"Training on {len(self.training[0])} lines; held out: {held_out}.")
        with callbacks.StopOnInterrupt() as stop, warnings.catch_warnings():
            warnings.simplefilter("ignore", CutWarning)  # Given above, by the files' own lines.
            yield stop
        if stop.interrupted:
            raise KeyboardInterrupt

    def save(self, model: models.Generator) -> str:
        model.compile()  # Drops the optimizer's state, which is most of the file.
        model.save(self.arguments.out)
        if self.arguments.export is None:
            return f"Saved {self.arguments.out}."
        model.export(self.arguments.export, sampler=self._sampler)
        return f"Saved {self.arguments.out} and exported it to {self.arguments.export}."

    def _read(self, *paths: str) -> Sides:
        files = read_aligned(*paths)
        for side, (path, lines) in enumerate(zip(paths, files, strict=True)):
            if not any(map(str.strip, lines)):
                raise InputError(f"{path}: every line is blank")
            self._files.append((side, path, lines))
        filled = np.array([[bool(line.strip()) for line in lines] for lines in files])
        whole, half = filled.all(axis=0), np.flatnonzero(filled.any(axis=0) & ~filled.all(axis=0))
        if not whole.any():
            raise InputError(f"{' and '.join(paths)}: no line has text in both")
        if half.size:
            path = paths[filled[:, half[0]].argmin()]
            message = (
                f"left out {half.size} pairs with a blank side, first {path}, line {half[0] + 1}"
            )
            warnings.warn(message, InputWarning, stacklevel=2)
        return tuple([lines[row] for row in np.flatnonzero(whole)] for lines in files)
