"""Which of two corpora a text is from, and which of its words say so."""

import numpy as np
import scipy.optimize
import scipy.sparse
import scipy.special

from tfseqgen.data.ids import END_ID, PADDING_ID, UNKNOWN_ID

_BUCKETS = 2**20
_LARGE_PRIME = 1_000_003
_PENALTY = 1.0
_ITERATIONS = 60


class StyleClassifier:
    """A logistic regression on words and word pairs, for the log-odds of the second corpus.

    Args:
        first, second: the corpora end to end, each text followed by the end token.
        size: of the vocabulary.
    """

    def __init__(self, first: np.ndarray, second: np.ndarray, size: int) -> None:
        self._size = size
        ids = np.concatenate([first, second])
        ends = np.flatnonzero(ids == END_ID)
        signs = np.where(ends < len(first), -1, 1)
        used, columns = np.unique(np.column_stack(self._features(ids)), return_inverse=True)
        cells = (np.ones(columns.size), columns.ravel(), 2 * np.append(0, ends + 1))
        features = scipy.sparse.csr_array(cells, shape=(len(ends), len(used)))
        # Common features would otherwise take up all the optimizer's steps.
        scales = (features.sum(axis=0) + 10) ** -0.5
        # The corpora weigh the same, whatever their sizes.
        shares = len(signs) / (len(signs) + signs * signs.sum())

        def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            weights = scaled * scales
            margins = signs * (features @ weights)
            loss = shares @ np.logaddexp(0, -margins) + _PENALTY * np.sum(weights**2) / 2
            errors = shares * signs * scipy.special.expit(-margins)
            return loss, (_PENALTY * weights - errors @ features) * scales

        options = {"maxiter": _ITERATIONS}
        optimum = scipy.optimize.minimize(
            loss_and_gradient, np.zeros(len(used)), jac=True, method="L-BFGS-B", options=options
        )
        self._weights = np.zeros(size + _BUCKETS, np.float32)
        self._weights[used] = optimum.x * scales

    def evidence(self, ids: np.ndarray) -> np.ndarray:
        """Return each token's share of the log-odds, for padded ids [..., length]."""
        word_weights, pair_weights = (
            np.where(ids == PADDING_ID, 0, self._weights[features])
            for features in self._features(ids)
        )
        # Half of a pair's weight goes to each of its words.
        shares = word_weights + pair_weights
        shares[..., 1:] -= pair_weights[..., 1:] / 2
        shares[..., :-1] += pair_weights[..., 1:] / 2
        return shares

    def _features(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        words = np.where(ids < self._size, ids, UNKNOWN_ID).astype(np.int64)
        before = np.roll(words, 1, axis=-1)
        before[..., 0] = END_ID
        return words, self._size + (before * _LARGE_PRIME + words) % _BUCKETS
