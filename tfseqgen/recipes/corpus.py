"""The texts that `train` and `tune` work on, from files or from memory."""

import math
import os
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfseqgen.data.corpus_report import CorpusReport, corpus_report
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Prompts
from tfseqgen.data.holding_out import hold_out
from tfseqgen.data.reading import read_aligned, stream_lines
from tfseqgen.data.tables.opening import warn_if_table
from tfseqgen.data.texts import as_sequence, check_same_count, is_filled, pick
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.given_texts import GivenTexts
from tfseqgen.storage import is_path
from tfseqgen.tokenizers.column import CutWarning, warn_of_cuts

Sides = tuple[Sequence[str], ...]


class _Side(NamedTuple):
    role: str  # "source" or "target"
    name: str  # For messages: the file, if there is one.
    texts: Sequence[str]


class Corpus:
    """The texts of a run. The constructor reads and checks them all, before any long work.

    Attributes:
        training, held_out: the sides that there are, the source's first. Too small a corpus has
            nothing held out.
    """

    def __init__(self, given: GivenTexts, validation: GivenTexts | None) -> None:
        self.has_sources = given.sources is not None
        self.has_targets = given.targets is not None
        self._unit = "line" if given.groups is None else "row"
        self._sides: list[_Side] = []
        by_role = _by_role(given.sources, given.targets)
        self.training, rows = self._read(by_role, "")
        self._given, self._rows = self.training, rows
        self._records = _picked(given.records, rows)
        self._held_out_records = None
        if validation is not None:
            self.held_out, rows = self.read_more(validation, "validation")
            self._held_out_records = _picked(validation.records, rows)
            return
        groups = _picked(given.groups, rows)
        self.training, self.held_out = hold_out(*self.training, groups=groups)
        if self._records is not None:
            (self._records,), (self._held_out_records,) = hold_out(self._records, groups=groups)

    @property
    def validation_data(self) -> Sides | None:
        """The held-out sides, or None if there are no such texts."""
        return self.held_out if self.held_out[0] else None

    def examples(self, *, held_out: bool = False) -> Examples:
        """Return the training or held-out texts, with their rows if they came from a table."""
        kind: Any = Pairs if self.has_targets else Prompts
        examples = (kind if self.has_sources else PlainTexts)(
            *(self.held_out if held_out else self.training)
        )
        examples.records = self._held_out_records if held_out else self._records
        return examples

    def steps_per_epoch(self, model: Generator, batch_tokens: int) -> int:
        """Estimate the number of batches in the training texts, by their targets' tokens."""
        tokens = model.target_tokenizer.count_tokens(self.training[-1]).total()
        return math.ceil(tokens / batch_tokens)

    def describe(self) -> str:
        """Return a sentence that counts the training and held-out texts."""
        held_out = len(self.held_out[0]) or "too few to have any"
        return f"Training on {len(self.training[0])} {self._unit}s; held out: {held_out}."

    def report(self) -> CorpusReport:
        """Count the duplicates and other faults in the texts."""
        firsts = {"training": self.training[0], "held_out": self.held_out[0]}
        return corpus_report(self._given, self._rows, unit=self._unit, **firsts)

    def read_more(self, texts: GivenTexts, purpose: str) -> tuple[Sides, np.ndarray]:
        """Read and check further texts with the same sides. Return those kept, and their rows."""
        roles = [side.role for side in self._sides[: len(self.training)]]
        if len(texts.sides) != len(roles):
            raise InputError(f"the {purpose} data must have the same sides as the training texts")
        return self._read(dict(zip(roles, texts.sides, strict=True)), f"{purpose} ")

    def warn_of_long_lines(self, model: Generator) -> None:
        """Warn of texts that will be cut, by the user's line numbers, and silence later repeats."""
        for role, name, texts in self._sides:
            tokenizer = model.source_tokenizer if role == "source" else model.target_tokenizer
            limit = model.max_source_length if role == "source" else model.max_length
            # No text has more tokens than bytes, but for a subword's leading space.
            lengths = np.fromiter((len(text.encode()) + 1 for text in texts), np.int64, len(texts))
            long = np.flatnonzero(lengths > limit)
            lengths[long] = tokenizer.lengths(pick(texts, long))
            warn_of_cuts(f"lines of {name}", lengths, limit)
        warnings.simplefilter("ignore", CutWarning)

    def _read(self, given: dict[str, Any], prefix: str) -> tuple[Sides, np.ndarray]:
        """Return the texts that have no blank side, and their rows."""
        sides = read_sides(given, advice="use --data, or text.read_table")
        names = [
            os.fspath(x) if is_path(x) else f"the {prefix}{role}s" for role, x in given.items()
        ]
        self._sides += map(_Side, given, names, sides)
        rows = _rows_with_text(names, sides, self._unit)
        return tuple(pick(texts, rows) for texts in sides), rows


def read_sides(given: dict[str, Any], *, advice: str) -> list[Any]:
    """Return the texts of each side, from its file or as they are, and check that they pair up.

    Args:
        given: a path or texts for the "source", the "target" or both.
        advice: what to tell a user who has given a table as a file of lines.
    """
    for path in filter(is_path, given.values()):
        warn_if_table(path, advice)
    if all(map(is_path, given.values())):
        return read_aligned(list(given.values()), stream_lines)
    sides: dict[str, Any] = {
        f"{role}s": stream_lines(side) if is_path(side) else as_sequence(side, f"{role}s")
        for role, side in given.items()
    }
    check_same_count(**sides)
    return list(sides.values())


def input_files(given: GivenTexts, validation: GivenTexts | None) -> dict[str, Any]:
    """Return the sides that are paths, under the names that a checkpoint knows them by."""
    sides = _by_role(given.sources, given.targets)
    if validation is not None:
        sides |= {f"valid_{role}": x for role, x in zip(sides, validation.sides, strict=False)}
    return {name: value for name, value in sides.items() if is_path(value)}


def _picked(values: Sequence[str] | None, rows: np.ndarray) -> Sequence[str] | None:
    return None if values is None else pick(values, rows)


def _by_role(sources: Any, targets: Any) -> dict[str, Any]:
    sides = {"source": sources, "target": targets}
    return {role: texts for role, texts in sides.items() if texts is not None}


def _rows_with_text(names: list[str], sides: list[Sequence[str]], unit: str) -> np.ndarray:
    filled = np.array([is_filled(texts) for texts in sides])
    for name, marks in zip(names, filled, strict=True):
        if not marks.any():
            raise InputError(f"{name}: every {unit} is blank")
    whole = filled.all(axis=0)
    if not whole.any():
        raise InputError(f"{' and '.join(names)}: no {unit} has text in both")
    half = np.flatnonzero(filled.any(axis=0) & ~whole)
    if half.size:
        name = names[filled[:, half[0]].argmin()]
        first = f"{name}, {unit} {half[0] + 1}"
        message = f"left out {half.size} pairs with a blank side, first {first}"
        warnings.warn(message, InputWarning, stacklevel=2)
    return np.flatnonzero(whole)
