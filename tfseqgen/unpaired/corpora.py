"""Checking and splitting the two corpora of a task without pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfseqgen.data.holding_out import held_out_by_position, held_out_rows
from tfseqgen.data.learned_sources import LearnedSources, source_hashes
from tfseqgen.data.texts import Texts, pick, without_blanks
from tfseqgen.errors import InputError

DOMAINS = ("a", "b")
OTHER = {"a": "b", "b": "a"}
FEWEST_TEXTS = 20

Corpora = dict[str, Sequence[str]]


def checked_corpora(
    a: Texts, b: Texts, names: tuple[str, str] = ("corpus a", "corpus b")
) -> Corpora:
    """Return the corpora without their blank lines, or raise `InputError` if they cannot work."""
    sides = list(map(without_blanks, (a, b), names))
    for texts, name in zip(sides, names, strict=True):
        if len(texts) < FEWEST_TEXTS:
            problem = f"has only {len(texts)} texts" if texts else "has no text"
            raise InputError(f"{name}: {problem}, and a corpus needs {FEWEST_TEXTS} at the least")
    hashes = (np.fromiter(map(hash, map(str.strip, texts)), np.int64) for texts in sides)
    first, second = map(np.unique, hashes)
    if np.array_equal(first, second):
        raise InputError(
            f"{' and '.join(names)} hold the same texts, so there is no difference to learn"
        )
    return dict(zip(DOMAINS, sides, strict=True))


class Split(NamedTuple):
    """The texts to train on and those that are held out, each by domain.

    Attributes:
        is_unseen: whether the model has learned none of the held-out texts.
    """

    training: Corpora
    held_out: dict[str, list[str]]
    is_unseen: bool


def split_corpora(
    corpora: Corpora, most: int, learned: LearnedSources, *, by_position: bool = False
) -> Split:
    """Hold out up to `most` texts of each corpus that a model has not `learned`, by their hashes.

    Args:
        by_position: split as release 0.1 did, to resume one of its runs.
    """
    training, held_out, is_unseen = {}, {}, not by_position
    for name, texts in corpora.items():
        is_held = np.zeros(len(texts), bool)
        distinct = len(np.unique(source_hashes(texts)))
        count = _count(len(texts) if learned.by_position else distinct, most)
        if not by_position and count < distinct:
            is_held = held_out_rows(texts, None, learned, count)
        rows = np.flatnonzero(is_held)
        held_out[name] = list(dict.fromkeys(pick(texts, rows)))
        if not rows.size:
            is_held = held_out_by_position(len(texts), count=_count(len(texts), most))
            held_out[name], is_unseen = list(pick(texts, np.flatnonzero(is_held))), False
        training[name] = pick(texts, np.flatnonzero(~is_held))
    return Split(training, held_out, is_unseen)


def _count(texts: int, most: int) -> int:
    return int(np.clip(texts // 20, FEWEST_TEXTS // 4, most))
