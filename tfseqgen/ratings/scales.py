"""Scores that were given on different scales."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from tfseqgen.data.ratings import Rating, Scored
from tfseqgen.data.tables.table import fold
from tfseqgen.errors import InputWarning

Scale = tuple[float, float]


def on_one_scale(ratings: list[Rating], records: Sequence[tuple[str, Any]]) -> list[Rating]:
    """Rescale scores to the first scale that a record names. A score with no scale is unchanged."""
    named: dict[int, Scale] = {}
    for row, (rating, (_, record)) in enumerate(zip(ratings, records, strict=True)):
        if isinstance(rating, Scored) and (scale := _scale_of(record)):
            named[row] = scale
    if len(set(named.values())) < 2:
        return ratings
    low, high = first = next(iter(named.values()))
    moved = {row: scale for row, scale in named.items() if scale != first}
    result: list[Any] = list(ratings)
    for row, (own_low, own_high) in moved.items():
        share = (result[row].score - own_low) / (own_high - own_low)
        result[row] = dataclasses.replace(result[row], score=low + share * (high - low))
    place = records[next(iter(moved))][0]
    message = f"{place}: the scale changes, so {len(moved)} scores are put on {low:g} to {high:g}"
    warnings.warn(message, InputWarning, stacklevel=3)
    return result


def _scale_of(record: Mapping[str, Any]) -> Scale | None:
    """Read a record's scale: `[low, high]` as `rate` writes it, or the top of a scale from 1."""
    scale: Any = next((value for name, value in record.items() if fold(name) == "scale"), None)
    try:
        low, high = map(float, scale if isinstance(scale, list) else [1, scale])
    except (TypeError, ValueError):
        return None  # A field of that name may mean something else, as any other field may.
    return (low, high) if low < high else None
