"""Classes of words that stand in the same places, which are roughly parts of speech."""

import numpy as np
import scipy.sparse

from tfseqgen.data.ids import UNKNOWN_ID

CLASS_COUNT = 100
_ITERATIONS = 30
_SMOOTHING = 0.1
_FIRST_WORD_ID = UNKNOWN_ID + 1  # The special ids are classes of their own.


def word_classes(ids: np.ndarray, size: int) -> np.ndarray:
    """Return the class of each id, and last that of the ids past the vocabulary.

    Each word moves to the class whose neighbours are most like its own, as in the exchange
    algorithm (Kneser and Ney, 1993), but many words at a time.

    Args:
        ids: a corpus end to end, each text followed by the end token.
    """
    ids = np.minimum(ids, size)
    cells = (np.ones(len(ids), np.float32), (np.roll(ids, 1), ids))
    pairs = scipy.sparse.csr_array(cells, shape=(size + 1, size + 1))
    ranks = np.argsort(np.argsort(-pairs.sum(axis=0)[_FIRST_WORD_ID:], kind="stable"))
    classes = np.append(
        np.arange(_FIRST_WORD_ID), _FIRST_WORD_ID + ranks % (CLASS_COUNT - _FIRST_WORD_ID)
    )
    rng = np.random.default_rng(0)
    for _ in range(_ITERATIONS):
        members = scipy.sparse.eye_array(CLASS_COUNT, dtype=np.float32, format="csr")[classes]
        fits = np.zeros((size + 1, CLASS_COUNT), np.float32)
        for neighbours in (pairs @ members, pairs.T @ members):
            profiles = (members.T @ neighbours).toarray() + _SMOOTHING
            fits += neighbours @ np.log(profiles / profiles.sum(axis=1, keepdims=True)).T
        # If all moved at once, words would swap classes for ever.
        moves = _FIRST_WORD_ID + np.flatnonzero(rng.random(len(ranks)) < 0.5)
        classes[moves] = _FIRST_WORD_ID + fits[moves, _FIRST_WORD_ID:].argmax(axis=1)
    return classes
