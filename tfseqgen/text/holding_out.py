from typing import Any

import numpy as np

from tfseqgen.errors import InputError, require_count
from tfseqgen.text.texts import Texts, as_sequence, check_same_count, pick

_SHARE = 0.05
_MOST = 1000
_FEWEST = 10


def hold_out(*sides: Texts, count: int | None = None) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Split parallel texts into the sides to train on, and the sides to judge by.

    The choice is scattered, and the same for any corpus of the same length, so a model is tuned
    with the lines held out that it was trained without. `count` defaults to 5%, at most 1,000, and
    to none below 200 texts. Lists give lists; `Lines` and datasets give `Lines`.

    >>> hold_out(["a", "b", "c"], ["A", "B", "C"], count=1)
    ((['a', 'b'], ['A', 'B']), (['c'], ['C']))
    """
    columns = {f"texts in side {number}": as_sequence(side) for number, side in enumerate(sides, 1)}
    check_same_count(**columns)
    size = len(next(iter(columns.values())))
    if count is None:
        count = min(int(_SHARE * size), _MOST)
        count = count if count >= _FEWEST else 0
    elif require_count("count", count, minimum=0) >= size:
        raise InputError(f"cannot hold out {count} of {size} texts")
    order = np.random.RandomState(0).permutation(size)  # This generator's stream never changes.
    kept = tuple(pick(texts, np.sort(order[count:])) for texts in columns.values())
    held = tuple(pick(texts, np.sort(order[:count])) for texts in columns.values())
    return kept, held
