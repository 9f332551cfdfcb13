"""Splitting a corpus into rows to train on and rows to validate on."""

import zlib
from typing import Any

import numpy as np

from tfseqgen.data.texts import Texts, as_sequence, check_same_count, pick
from tfseqgen.errors import InputError, require_count

_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 1000
_FEWEST_HELD_OUT = 10


def hold_out(
    *sides: Texts, count: int | None = None, groups: Texts | None = None
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Split parallel texts into the sides to train on, and the sides to judge by.

    The choice is scattered, and the same for any corpus of the same length, so a model is tuned
    with the lines held out that it was trained without. `count` defaults to 5%, at most 1,000, and
    to none below 200 texts. Lists give lists; `Lines` and datasets give `Lines`.

    >>> hold_out(["a", "b", "c"], ["A", "B", "C"], count=1)
    ((['a', 'b'], ['A', 'B']), (['c'], ['C']))

    Args:
        groups: a text for each row, such as its source. Rows with the same one stay together, and
            `count` is then of groups.
    """
    columns = {f"texts in side {number}": as_sequence(side) for number, side in enumerate(sides, 1)}
    check_same_count(**columns)
    group_of = np.arange(len(next(iter(columns.values()))))
    if groups is not None:
        keys = (zlib.crc32(text.strip().encode()) for text in as_sequence(groups, "groups"))
        group_of = np.unique(np.fromiter(keys, np.uint32), return_inverse=True)[1]
        check_same_count(**columns, groups=group_of)
    size = int(group_of.max(initial=-1)) + 1
    if count is None:
        count = min(int(_HELD_OUT_SHARE * size), _MOST_HELD_OUT)
        count = count if count >= _FEWEST_HELD_OUT else 0
    elif require_count("count", count, minimum=0) >= size:
        raise InputError(f"cannot hold out {count} of {size} texts")
    order = np.random.RandomState(0).permutation(size)  # This generator's stream never changes.
    is_held = np.isin(group_of, order[:count])
    kept = tuple(pick(texts, np.flatnonzero(~is_held)) for texts in columns.values())
    held = tuple(pick(texts, np.flatnonzero(is_held)) for texts in columns.values())
    return kept, held
