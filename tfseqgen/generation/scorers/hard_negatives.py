"""False examples for a discriminator that are real texts: the targets of similar sources."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse

from tfseqgen.data.ids import END_ID
from tfseqgen.data.texts import pick
from tfseqgen.tokenizers.column import Column

_CANDIDATES = 256  # For each row. With a fixed number, the time is linear in the rows.


def nearest_other_rows(sources: Column, targets: Sequence[str]) -> np.ndarray:
    """Return for each row another whose source is like its own, among some drawn at random.

    That row's target is fluent and on the subject, and wrong only in its details. A row whose
    source or target is the same is never taken. With no other to take, a row gets itself.
    """
    order = np.random.default_rng(0).permutation(len(targets))
    nearest = np.arange(len(targets))
    for rows in np.array_split(order, max(len(order) // _CANDIDATES, 1)):
        cosines = _cosines(sources.padded(rows))
        cosines[_are_equal(pick(sources.texts, rows)) | _are_equal(pick(targets, rows))] = -1
        nearest[rows] = np.where(cosines.max(axis=1) < 0, rows, rows[cosines.argmax(axis=1)])
    return nearest


def _cosines(ids: np.ndarray) -> np.ndarray:
    """Compare every two rows of padded ids, as sets in which a rare token counts for more."""
    rows, places = np.nonzero(ids > END_ID)
    tokens, columns = np.unique(ids[rows, places], return_inverse=True)
    counts = scipy.sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(ids), len(tokens)))
    holds = counts.sign()
    vectors = holds * np.log((len(ids) + 1) / holds.sum(axis=0))
    products = (vectors @ vectors.T).toarray()
    norms = np.sqrt(products.diagonal()) + 1e-9
    return products / norms / norms[:, None]


def _are_equal(texts: Sequence[str]) -> np.ndarray:
    numbers: dict[str, int] = {}
    kinds = np.array([numbers.setdefault(text, len(numbers)) for text in texts])
    return kinds[:, None] == kinds
