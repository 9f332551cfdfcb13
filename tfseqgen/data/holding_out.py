"""Splitting a corpus into rows to train on and rows to validate on."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfseqgen.data.learned_sources import (
    HOLDABLE_SHARE,
    LearnedSources,
    positions_of,
    source_hashes,
)
from tfseqgen.data.texts import Texts, as_sequence, check_same_count, pick
from tfseqgen.errors import InputError, require_count

_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 1000
_FEWEST_ROWS = 200
_SPARSE = 0.25  # Of the number of sources that a band of hashes is expected to have.


def hold_out(
    *sides: Texts, count: int | None = None, groups: Texts | None = None, model: Any = None
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Split parallel texts into the sides to train on, and the sides to judge by.

    A hash of its source, which is its first side, decides where a row goes. So rows with one source
    stay together, and a row keeps its place when others are added or sorted. Lists give lists;
    `Lines` and datasets give `Lines`.

    >>> hold_out(["a", "b", "c", "a"], ["A", "B", "C", "D"], count=1)
    ((['a', 'b', 'a'], ['A', 'B', 'D']), (['c'], ['C']))

    Args:
        count: the number of sources to hold out. By default it is about 5% of them, at most 1,000,
            and none below 200 rows.
        groups: a text for each row, to go by in place of its source.
        model: a trained generator. No source that it has learned is held out.
    """
    columns = {f"texts in side {number}": as_sequence(side) for number, side in enumerate(sides, 1)}
    keys = None if groups is None else as_sequence(groups, "groups")
    check_same_count(**columns, **({} if keys is None else {"groups": keys}))
    sources = next(iter(columns.values()))
    learned = LearnedSources() if model is None else model.learned_sources
    is_held = held_out_rows(sources, keys, learned, count)
    kept = tuple(pick(texts, np.flatnonzero(~is_held)) for texts in columns.values())
    held = tuple(pick(texts, np.flatnonzero(is_held)) for texts in columns.values())
    return kept, held


def held_out_rows(
    sources: Sequence[str],
    groups: Sequence[str] | None,
    learned: LearnedSources,
    count: int | None = None,
) -> np.ndarray:
    """Return a mask of the rows that `hold_out` sets aside, for a model that has `learned`."""
    hashes = source_hashes(sources if groups is None else groups)
    distinct = np.unique(hashes)
    if count is not None and require_count("count", count, minimum=0) >= len(distinct):
        raise InputError(f"cannot hold out {count} of {len(distinct)} different texts")
    if learned.by_position:
        trained_on = hashes[~held_out_by_position(len(sources), groups, count)]
        candidates = np.setdiff1d(distinct, trained_on)
    elif count is None:
        candidates = _first_full_band(distinct) if len(sources) >= _FEWEST_ROWS else distinct[:0]
    elif learned.filters:  # Of any other source, the model cannot tell.
        candidates = distinct[positions_of(distinct) < HOLDABLE_SHARE]
    else:
        candidates = distinct
    unseen = candidates[~learned.may_hold(candidates)]
    return np.isin(hashes, unseen[: _MOST_HELD_OUT if count is None else count])


def held_out_by_position(
    rows: int, groups: Sequence[str] | None = None, count: int | None = None
) -> np.ndarray:
    """Return a mask of scattered rows, or groups, that depends only on how many there are."""
    group_of = np.arange(rows)
    if groups is not None:
        keys = (zlib.crc32(text.strip().encode()) for text in groups)
        group_of = np.unique(np.fromiter(keys, np.uint32), return_inverse=True)[1]
    size = int(group_of.max(initial=-1)) + 1
    if count is None:
        count = min(int(_HELD_OUT_SHARE * size), _MOST_HELD_OUT) if size >= _FEWEST_ROWS else 0
    order = np.random.RandomState(0).permutation(size)  # This generator's stream never changes.
    return np.isin(group_of, order[:count])


def _first_full_band(hashes: np.ndarray) -> np.ndarray:
    """Return the hashes in the lowest 5% of their range, or the next if a split has taken those."""
    bands = positions_of(hashes) // _HELD_OUT_SHARE
    for band in range(round(HOLDABLE_SHARE / _HELD_OUT_SHARE)):
        if np.sum(bands == band) > _SPARSE * _HELD_OUT_SHARE * len(hashes):
            return hashes[bands == band]
    return hashes[:0]
