"""Vectors as the rows of a NumPy array."""

import numpy as np


def unit_length(rows: np.ndarray) -> np.ndarray:
    """Scale each row to a length of 1. A row of zeros stays as it is.

    >>> unit_length(np.array([[3.0, 4.0], [0.0, 0.0]])).tolist()
    [[0.6, 0.8], [0.0, 0.0]]
    """
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)
