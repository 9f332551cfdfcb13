"""The files of `train` and `tune`."""

import argparse
import warnings
from collections.abc import Sequence

import numpy as np

from tfseqgen import samplers, text
from tfseqgen.cli import arguments as kinds
from tfseqgen.cli.job import add_job_arguments
from tfseqgen.engine.paths import check_export_path, check_model_path
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation.generator import Generator
from tfseqgen.text.batching import CutWarning, warn_of_cuts
from tfseqgen.text.reading import read_aligned
from tfseqgen.text.texts import is_filled

INPUTS = ("source", "target", "valid_source", "valid_target")
Sides = tuple[Sequence[str], ...]


def add_run_arguments(parser: argparse.ArgumentParser, *, default_limit: str) -> None:
    add = parser.add_argument
    add("--source", metavar="FILE", help="the inputs, one a line; leave out for a language model")
    add("--target", metavar="FILE", help="the outputs, one a line")
    add("--valid-source", metavar="FILE", help="lines to judge by (default: hold some out)")
    add("--valid-target", metavar="FILE")
    add("--out", required=True, metavar="MODEL.keras", help="where to save the model")
    add("--export", metavar="DIR", help="also write a SavedModel")
    add("--beam", type=kinds.count, metavar="N", help="make the export search with a beam")
    add("--epochs", type=kinds.count, help="a limit in passes over the data")
    add("--batch-tokens", type=kinds.count, metavar="N")
    add("--learning-rate", type=kinds.positive, metavar="RATE", help="at its peak")
    add_job_arguments(parser, default_limit=default_limit)


class Run:
    """A run's files. Making one checks them all, before any long work."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        kinds.check_outputs(arguments, INPUTS, out=check_model_path, export=check_export_path)
        if arguments.beam is not None and arguments.export is None:
            raise InputError("--beam says how the export searches, so it needs --export")
        self._sampler = None if arguments.beam is None else samplers.Beam(arguments.beam)

        paths = kinds.given(arguments, "source", "target")
        valid_paths = kinds.given(arguments, "valid_source", "valid_target")
        if valid_paths and list(valid_paths) != [f"valid_{side}" for side in paths]:
            wanted = " and ".join(f"--valid-{side}" for side in paths)
            raise InputError(f"to judge by files of your own, give {wanted}")
        self._files: list[tuple[int, str, text.Lines]] = []
        self.training = self._read(*paths.values())
        if valid_paths:
            self.held_out = self._read(*valid_paths.values())
        else:
            self.training, self.held_out = text.hold_out(*self.training)
        self.validation_data = self.held_out if self.held_out[0] else None

    def announce(self, model: Generator) -> None:
        """Say what it will train on, and name the lines that are too long by their own files."""
        for side, path, lines in self._files:
            # No text has more tokens than characters, but for a subword's leading space.
            lengths = np.fromiter(map(len, lines), np.int64, len(lines)) + 1
            long = np.flatnonzero(lengths > model.max_length)
            lengths[long] = model.tokenizers()[side].lengths(lines[long])
            warn_of_cuts(f"lines of {path}", lengths, model.max_length)
        warnings.simplefilter("ignore", CutWarning)
        held_out = len(self.held_out[0]) or "too few to have any"
        kinds.note(f"Training on {len(self.training[0])} lines; held out: {held_out}.")

    def save(self, model: Generator) -> str:
        return kinds.save(self.arguments, model, sampler=self._sampler)

    def _read(self, *paths: str) -> Sides:
        files = read_aligned(paths, text.stream_lines)
        for side, (path, lines) in enumerate(zip(paths, files, strict=True)):
            if not any(map(str.strip, lines)):
                raise InputError(f"{path}: every line is blank")
            self._files.append((side, path, lines))
        filled = np.array([*map(is_filled, files)])
        whole, half = filled.all(axis=0), np.flatnonzero(filled.any(axis=0) & ~filled.all(axis=0))
        if not whole.any():
            raise InputError(f"{' and '.join(paths)}: no line has text in both")
        if half.size:
            path = paths[filled[:, half[0]].argmin()]
            message = (
                f"left out {half.size} pairs with a blank side, first {path}, line {half[0] + 1}"
            )
            warnings.warn(message, InputWarning, stacklevel=2)
        return tuple(lines[np.flatnonzero(whole)] for lines in files)
