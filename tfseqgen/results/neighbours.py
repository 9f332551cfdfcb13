"""Nearest neighbours among a set that comes a part at a time."""

import numpy as np

from tfseqgen.results.arrays import squared_distances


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
