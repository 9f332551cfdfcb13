"""Checks on the arrays that the formulas take."""

from collections.abc import Iterator

import numpy as np
import numpy.typing as npt

from tfseqgen.errors import InputError

_CELLS_A_BLOCK = 2**22
_TILE = 2048


def as_rows(values: npt.ArrayLike, name: str, *, minimum: int = 2) -> np.ndarray:
    """Return finite float64 [samples, features], with at least `minimum` samples."""
    return checked_rows(values, name, minimum).astype(np.float64, copy=False)


def checked_rows(values: npt.ArrayLike, name: str, minimum: int = 2) -> np.ndarray:
    """`as_rows`, but in the values' own type: `tiles` widens them a part at a time."""
    rows = np.asarray(values)
    if rows.dtype.kind not in "buif" or rows.ndim != 2 or (len(rows) and not rows.shape[1]):
        raise InputError(
            f"{name} must be numbers, [samples, features], not {rows.dtype} {rows.shape}"
        )
    if len(rows) < minimum:
        raise InputError(f"{name}: needs {minimum} samples or more, but has {len(rows)}")
    if not np.isfinite(rows).all():
        raise InputError(f"{name}: holds values that are not finite")
    return rows


def as_two_sets(
    real: npt.ArrayLike, generated: npt.ArrayLike, *, minimum: int = 2
) -> tuple[np.ndarray, np.ndarray]:
    first = checked_rows(real, "the real set", minimum)
    second = checked_rows(generated, "the generated set", minimum)
    check_same_size(first.shape[1], second.shape[1])
    return first, second


def check_same_size(real: int, generated: int) -> None:
    if real != generated:
        raise InputError(f"the real set has {real} features, but the generated set has {generated}")


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    """Yield slices that keep a [rows, columns] table of pairs small."""
    step = max(1, _CELLS_A_BLOCK // columns)
    return (slice(start, start + step) for start in range(0, rows, step))


def tiles(rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield slices of the rows in float64, few enough that a table of two tiles' pairs is small."""
    for start in range(0, len(rows), _TILE):
        yield slice(start, start + _TILE), rows[start : start + _TILE].astype(np.float64)


def squared_distances(
    rows: np.ndarray, others: np.ndarray
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """Yield the table of squared distances, a tile of `rows` and of `others` at a time."""
    centre = others.mean(axis=0, dtype=np.float64)  # A large mean would cancel the differences.
    for down, tile in tiles(rows):
        tile -= centre
        norms = np.einsum("ij,ij->i", tile, tile)
        tile *= -2
        for across, other in tiles(others):
            other -= centre
            table = tile @ other.T
            table += norms[:, None]
            table += np.einsum("ij,ij->i", other, other)
            yield down, across, np.maximum(table, 0, out=table)
