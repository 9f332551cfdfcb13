"""The texts that `train` and `tune` work on, from files or from memory."""

import os
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfseqgen.engine.inputs import as_examples, unpack_arguments
from tfseqgen.errors import InputError, InputWarning, SettingError
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.values import is_path
from tfseqgen.text.batching import CutWarning, warn_of_cuts
from tfseqgen.text.examples import Pairs
from tfseqgen.text.holding_out import hold_out
from tfseqgen.text.reading import read_aligned, stream_lines
from tfseqgen.text.texts import as_sequence, check_same_count, is_filled, pick

Sides = tuple[Sequence[str], ...]


class _Side(NamedTuple):
    role: str  # "source" or "target"
    name: str  # For messages: the file, if there is one.
    texts: Sequence[str]


class Corpus:
    """Making one reads and checks all the texts, before any long work.

    Attributes:
        training, held_out: the sides that there are, the source's first. Too small a corpus has
            nothing held out.
    """

    def __init__(self, sources: Any, targets: Any, validation_data: Any) -> None:
        self.has_sources = sources is not None
        self.has_targets = targets is not None
        self._sides: list[_Side] = []
        self.training = self._read(_by_role(sources, targets), "")
        if validation_data is None:
            self.training, self.held_out = hold_out(*self.training)
        else:
            given = validation_sides(validation_data, self.has_sources, self.has_targets)
            self.held_out = self._read(given, "validation ")

    @property
    def validation_data(self) -> Sides | None:
        return self.held_out if self.held_out[0] else None

    def describe(self) -> str:
        held_out = len(self.held_out[0]) or "too few to have any"
        return f"Training on {len(self.training[0])} lines; held out: {held_out}."

    def warn_of_long_lines(self, model: Generator) -> None:
        """By the user's own line numbers. The same warnings from later steps are then silenced."""
        for role, name, texts in self._sides:
            tokenizer = model.source_tokenizer if role == "source" else model.target_tokenizer
            limit = model.max_source_length if role == "source" else model.max_length
            # No text has more tokens than bytes, but for a subword's leading space.
            lengths = np.fromiter((len(text.encode()) + 1 for text in texts), np.int64, len(texts))
            long = np.flatnonzero(lengths > limit)
            lengths[long] = tokenizer.lengths(pick(texts, long))
            warn_of_cuts(f"lines of {name}", lengths, limit)
        warnings.simplefilter("ignore", CutWarning)

    def _read(self, given: dict[str, Any], prefix: str) -> Sides:
        names = [
            os.fspath(x) if is_path(x) else f"the {prefix}{role}s" for role, x in given.items()
        ]
        if all(map(is_path, given.values())):
            sides: list[Any] = read_aligned(list(given.values()), stream_lines)
        else:
            sides = [
                stream_lines(each) if is_path(each) else as_sequence(each, f"{role}s")
                for role, each in given.items()
            ]
            check_same_count(**{f"{role}s": x for role, x in zip(given, sides, strict=True)})
        self._sides += map(_Side, given, names, sides)
        rows = _rows_with_text(names, sides)
        return tuple(pick(texts, rows) for texts in sides)


def split_pairs(sources: Any, targets: Any) -> tuple[Any, Any]:
    """Both sides of one dataset of pairs or one `text.Pairs`. Anything else stays as it is."""
    if sources is None or targets is not None or is_path(sources):
        return sources, targets
    examples = as_examples(sources)
    if isinstance(examples, Pairs):
        return examples.sources, examples.targets
    return examples.inputs, None


def validation_sides(data: Any, has_sources: bool, has_targets: bool) -> dict[str, Any]:
    """By role. They must be those of the training texts."""
    is_paths = isinstance(data, tuple) and all(map(is_path, data))
    first, second = (*data, None)[:2] if is_paths else unpack_arguments(data)
    first, second = split_pairs(first, second)
    if (second is not None) != (has_sources and has_targets):
        raise SettingError("`validation_data` must have the same sides as the training texts")
    return _by_role(first, second) if has_sources else _by_role(None, first)


def input_files(sources: Any, targets: Any, validation_data: Any) -> dict[str, Any]:
    """Those of the arguments that are paths, under the names of the commands' flags."""
    given = _by_role(sources, targets)
    if is_path(validation_data) or isinstance(validation_data, tuple):
        parts = (validation_data,) if is_path(validation_data) else validation_data
        given |= {f"valid_{role}": part for role, part in zip(given, parts, strict=False)}
    return {name: value for name, value in given.items() if is_path(value)}


def _by_role(sources: Any, targets: Any) -> dict[str, Any]:
    sides = {"source": sources, "target": targets}
    return {role: texts for role, texts in sides.items() if texts is not None}


def _rows_with_text(names: list[str], sides: list[Sequence[str]]) -> np.ndarray:
    filled = np.array([is_filled(texts) for texts in sides])
    for name, marks in zip(names, filled, strict=True):
        if not marks.any():
            raise InputError(f"{name}: every line is blank")
    whole = filled.all(axis=0)
    if not whole.any():
        raise InputError(f"{' and '.join(names)}: no line has text in both")
    half = np.flatnonzero(filled.any(axis=0) & ~whole)
    if half.size:
        name = names[filled[:, half[0]].argmin()]
        message = f"left out {half.size} pairs with a blank side, first {name}, line {half[0] + 1}"
        warnings.warn(message, InputWarning, stacklevel=2)
    return np.flatnonzero(whole)
