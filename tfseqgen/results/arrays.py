"""Rows of features: their checks, and their distances and neighbours in bounded memory."""

from collections.abc import Iterator

import numpy as np
import numpy.typing as npt

from tfseqgen.errors import InputError

_TILE = 2048


def checked_rows(values: npt.ArrayLike, name: str, minimum: int = 2) -> np.ndarray:
    """Return finite [samples, features] in their own type: `tiles` widens a part at a time."""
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


class Neighbours:
    """Keeps, for each of `rows`, the `count` nearest of all rows added so far, the nearest first.

    Attributes:
        squared_distances, indices: [rows, count], with infinity and -1 where there are too few.
    """

    def __init__(self, rows: np.ndarray, count: int) -> None:
        self.rows = rows
        self.seen = 0
        self.squared_distances = np.full((len(rows), count), np.inf)
        self.indices = np.full((len(rows), count), -1)

    def add(self, others: np.ndarray, *, are_the_rows: bool = False) -> "Neighbours":
        """Search more rows. With `are_the_rows`, they are `rows`, and none is its own neighbour."""
        count = self.indices.shape[1]
        for down, across, table in squared_distances(self.rows, others):
            if are_the_rows and down == across:
                np.fill_diagonal(table, np.inf)
            places = table.argpartition(min(count, table.shape[1]) - 1, axis=1)[:, :count]
            nearest = np.take_along_axis(table, places, axis=1)
            distances = np.hstack([self.squared_distances[down], nearest])
            indices = np.hstack([self.indices[down], places + self.seen + across.start])
            order = distances.argsort(axis=1, kind="stable")[:, :count]
            self.squared_distances[down] = np.take_along_axis(distances, order, axis=1)
            self.indices[down] = np.take_along_axis(indices, order, axis=1)
        self.seen += len(others)
        return self
