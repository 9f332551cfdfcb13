"""The texts that `train` and `tune` work on, from files or from memory."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfseqgen.data.conversations import Conversations
from tfseqgen.data.corpus_report import CorpusReport, corpus_report
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Prompts
from tfseqgen.data.holding_out import held_out_by_position, held_out_rows
from tfseqgen.data.json_texts import are_json, with_json_values
from tfseqgen.data.learned_sources import LearnedSources, source_hashes
from tfseqgen.data.reading import read_aligned, stream_lines
from tfseqgen.data.tables.opening import refuse_table
from tfseqgen.data.texts import as_sequence, check_same_count, is_filled, pick
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation.generator import Generator
from tfseqgen.recipes.given_texts import GivenTexts
from tfseqgen.results.verdict import FEWEST_TO_TEST
from tfseqgen.storage import is_path

Sides = tuple[Sequence[str], ...]

FEWEST_TO_CHOOSE = 5  # Sources.
_NOTHING = LearnedSources()


class Corpus:
    """The texts of a run. The constructor reads and checks them all, before any long work.

    Args:
        learned: what the starting model has learned already, and so cannot be judged on.
        as_first_released: split the texts as the first releases did, to resume one of their runs.

    Attributes:
        training: the sides that there are, the source's first.
        choosing: the held-out examples that choose the epoch, or None if there are too few.
        testing: other held-out examples, for the verdict, or None if there are too few.
    """

    def __init__(
        self,
        given: GivenTexts,
        validation: GivenTexts | None,
        learned: LearnedSources,
        *,
        as_first_released: bool = False,
    ) -> None:
        self.has_sources = given.sources is not None
        self.has_targets = given.targets is not None
        self.unit = "line" if given.groups is None else "row"
        if "origins" in given.details:
            self.unit = "turn" if self.has_targets else "conversation"
        self._places = _places_of(given)
        sides = _by_role(given.sources, given.targets)
        self._roles = list(sides)
        self._given, self._rows = self._read(sides, "", self._places)
        whole = self._examples(self._given, given.details, self._rows)
        self._groups = _picked(given.groups, self._rows)
        self._is_held = np.zeros(len(whole), bool)
        if validation is not None:
            held_out = self.read_more(validation, "validation")
        else:
            if as_first_released:
                self._is_held = held_out_by_position(len(whole), self._groups)
            else:
                self._is_held = _enough_held_out(whole.inputs, self._groups, learned)
            held_out = whole.select(np.flatnonzero(self._is_held))
        self._training = whole.select(np.flatnonzero(~self._is_held))
        self.training = sides_of(self._training)
        self._held_out = held_out
        self._has_learned_all = (
            not len(held_out) and _enough_held_out(whole.inputs, self._groups, _NOTHING).any()
        )
        self.choosing, self.testing = (held_out if len(held_out) else None), None
        if self.choosing is not None and not as_first_released:
            self.choosing, self.testing = _halves(held_out, self._training.inputs)

    def examples(self) -> Examples:
        """Return the training texts, with their rows if they came from a table."""
        return self._training

    def learned_by(self, earlier: LearnedSources) -> LearnedSources:
        """Return what a model has learned after this run, if it had learned `earlier` before."""
        groups = _picked(self._groups, np.flatnonzero(~self._is_held))
        return earlier.with_sources(self.training[0] if groups is None else groups)

    @property
    def has_json_targets(self) -> bool:
        return self.has_targets and are_json(self._given[-1])

    def all_targets(self) -> Sequence[str]:
        """Return the targets as they were given, held out or not."""
        return self._given[-1]

    def place(self, index: int) -> str:
        """Return what to call one of `all_targets` in a message."""
        row = int(self._rows[index])
        return self._places[row] if self._places else f"{self.unit} {row + 1}"

    def lack_of_test(self) -> str:
        """Return why there are no `testing` examples, as a clause."""
        count = f"{len(self._given[0])} {self.unit}s"
        if self._has_learned_all:
            return f"the starting model has learned these {count}, so give validation data"
        if self.choosing is None:
            return f"none of the {count} could be held out"
        return f"the {len(self.choosing)} held-out {self.unit}s all went to choose the epoch"

    def steps_per_epoch(self, model: Generator, batch_tokens: int) -> int:
        """Estimate the number of batches in the training texts, by their targets' tokens."""
        tokens = model.target_tokenizer.count_tokens(self.training[-1]).total()
        return math.ceil(tokens / batch_tokens)

    def describe(self) -> str:
        """Return a sentence that counts the training and held-out texts."""
        held_out = len(self._held_out) or "too few to have any"
        if self._has_learned_all:
            held_out = "none, since the starting model has learned them"
        use = " Half of those choose the epoch, and half test it." if self.testing else ""
        count = f"{len(self.training[0])} {self.unit}s"
        if self.unit == "turn":
            count += f" of {len(Conversations.of_turns(self._training))} conversations"
        return f"Training on {count}; held out: {held_out}.{use}"

    def report(self) -> CorpusReport:
        """Count the duplicates and other faults in the texts."""
        firsts = {"training": self.training[0], "held_out": self._held_out.inputs}
        return corpus_report(self._given, self._rows, unit=self.unit, places=self._places, **firsts)

    def read_more(self, texts: GivenTexts, purpose: str) -> Examples:
        """Read and check further texts with the same sides."""
        roles = self._roles
        if len(texts.sides) != len(roles):
            raise InputError(f"the {purpose} data must have the same sides as the training texts")
        sides, rows = self._read(
            dict(zip(roles, texts.sides, strict=True)), f"{purpose} ", _places_of(texts)
        )
        return self._examples(sides, texts.details, rows)

    def _examples(self, sides: Sides, details: Mapping[str, Any], rows: np.ndarray) -> Examples:
        kind: Any = Pairs if self.has_targets else Prompts
        examples = (kind if self.has_sources else PlainTexts)(*sides)
        for name, values in details.items():
            setattr(examples, name, pick(values, rows))
        return examples

    def _read(
        self, given: dict[str, Any], prefix: str, places: Sequence[str] | None
    ) -> tuple[Sides, np.ndarray]:
        """Return the texts that have no blank side, and their rows."""
        sides = read_sides(given, advice="use --data, or text.read_table")
        names = [
            os.fspath(x) if is_path(x) else f"the {prefix}{role}s" for role, x in given.items()
        ]
        rows = _rows_with_text(names, sides, self.unit, places)
        return tuple(pick(texts, rows) for texts in sides), rows


def sides_of(examples: Examples) -> Sides:
    """Return the sources and the targets of pairs, or else the one side that there is."""
    return (
        (examples.sources, examples.targets) if isinstance(examples, Pairs) else (examples.inputs,)
    )


def arguments_of_fit(examples: Examples, model: Generator) -> tuple[Any, ...]:
    """Return the sides of examples or, for a model that reads those in one pass, conversations."""
    if examples.origins is not None and model.preprocessor.learns_conversations:
        return (Conversations.of_turns(examples),)
    return sides_of(examples) if examples.places is None else (examples,)


def read_sides(given: dict[str, Any], *, advice: str) -> list[Any]:
    """Return the texts of each side, from its file or as they are, and check that they pair up.

    Args:
        given: a path or texts for the "source", the "target" or both.
        advice: what to tell a user who has given a table as a file of lines.
    """
    for path in filter(is_path, given.values()):
        refuse_table(path, advice)
    if all(map(is_path, given.values())):
        return read_aligned(list(given.values()), stream_lines)
    given = {role: with_json_values(x) if role == "target" else x for role, x in given.items()}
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


def _enough_held_out(
    sources: Sequence[str], groups: Sequence[str] | None, learned: LearnedSources
) -> np.ndarray:
    """Return a mask of the rows to hold out: none, if they are too few to choose an epoch by."""
    is_held = held_out_rows(sources, groups, learned)
    count = len(set(pick(sources, np.flatnonzero(is_held))))
    return is_held & (count >= FEWEST_TO_CHOOSE)


def _halves(held_out: Examples, trained_on: Sequence[str]) -> tuple[Examples, Examples | None]:
    """Part held-out examples by their sources, into those to choose by and those to test on.

    Those whose source is in the training texts too are left out, unless little else is there.
    """
    hashes = source_hashes(held_out.inputs)
    unseen = np.setdiff1d(hashes, source_hashes(trained_on))

    def examples_of(chosen: np.ndarray) -> Examples:
        return held_out.select(np.flatnonzero(np.isin(hashes, chosen)))

    if len(unseen) >= 2 * FEWEST_TO_TEST:
        return examples_of(unseen[::2]), examples_of(unseen[1::2])
    return examples_of(unseen) if len(unseen) >= FEWEST_TO_CHOOSE else held_out, None


def _places_of(texts: GivenTexts) -> Sequence[str] | None:
    """Return what to call each turn's conversation in a message, if the texts are turns."""
    if "places" in texts.details or "origins" not in texts.details:
        return texts.details.get("places")
    numbers: dict[int, int] = {}
    rows = (numbers.setdefault(id(x), len(numbers) + 1) for x in texts.details["origins"])
    return [f"conversation {number}" for number in rows]


def _picked(values: Sequence[str] | None, rows: np.ndarray) -> Sequence[str] | None:
    return None if values is None else pick(values, rows)


def _by_role(sources: Any, targets: Any) -> dict[str, Any]:
    sides = {"source": sources, "target": targets}
    return {role: texts for role, texts in sides.items() if texts is not None}


def _rows_with_text(
    names: list[str], sides: list[Sequence[str]], unit: str, places: Sequence[str] | None
) -> np.ndarray:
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
        first = places[half[0]] if places else f"{name}, {unit} {half[0] + 1}"
        message = f"left out {half.size} pairs with a blank side, first {first}"
        warnings.warn(message, InputWarning, stacklevel=2)
    return np.flatnonzero(whole)
