"""Ridge regression that chooses its own penalty."""

import numpy as np

_PENALTIES = np.logspace(-3, 2, 16)  # As shares of the rows' mean square.


def ridge_weights(rows: np.ndarray, targets: np.ndarray, *, is_centred: np.ndarray) -> np.ndarray:
    """Fit ridge regression at the penalty with the least leave-one-out error.

    One SVD gives that error for every penalty.

    Args:
        rows: [count, features]
        is_centred: the rows that had their own mean taken off, and so have seen each other.
    """
    left, sizes, right = np.linalg.svd(rows, full_matrices=False)
    projected, left_squared = left.T @ targets, np.square(left)
    unit = np.square(rows).sum() / len(rows) or 1.0
    of_the_mean = is_centred / max(is_centred.sum(), 2)

    def error(penalty: float) -> float:
        kept = sizes**2 / (sizes**2 + penalty)
        leverages = left_squared @ kept + of_the_mean
        return np.mean(np.square((targets - left @ (kept * projected)) / (1 - leverages)))

    penalty = min(unit * _PENALTIES, key=error)
    return right.T @ (sizes / (sizes**2 + penalty) * projected)
