"""How alike an encoder finds each two words of a pair."""

from collections.abc import Iterable

import numpy as np
import scipy.special

from tfseqgen.alignment.word_states import States
from tfseqgen.ops.vectors import unit_length

SHARPNESS = 15.0  # From cosines to logits.
_CONFIDENT = 0.4
_FEW_LINKS = 1000
_TINY = 1e-6


def word_vectors(states: States) -> np.ndarray:
    """Return the mean direction of each word's tokens, or zeros for a word with no token.

    The sentence's mean is taken off first, since it mostly says what language this is.
    """
    tokens, counts = states
    vectors = np.zeros((len(counts), tokens.shape[1]), np.float32)
    if len(tokens):
        centre = tokens.sum(axis=0) / (len(tokens) + 1)  # So that a lone token keeps a direction.
        starts = np.cumsum(counts) - counts
        vectors[counts > 0] = np.add.reduceat(unit_length(tokens - centre), starts[counts > 0])
    return unit_length(vectors)


def learn_projection(pairs: Iterable[tuple[np.ndarray, np.ndarray]], width: int) -> np.ndarray:
    """Learn a matrix that shrinks the directions in which words differ from translations.

    It whitens the differences between the vectors of confident links. With few, it does little.
    """
    scatter, count = np.zeros((width, width)), 0
    for source, target in pairs:
        logits = SHARPNESS * source @ target.T
        both_ways = scipy.special.softmax(logits, 0) * scipy.special.softmax(logits, 1)
        i, j = np.nonzero(np.sqrt(both_ways) > _CONFIDENT)
        differences = source[i] - target[j]
        scatter += differences.T @ differences
        count += len(i)
    variances, directions = np.linalg.eigh(scatter)
    ridge = variances.mean() * (1 + _FEW_LINKS / max(count, 1)) + _TINY
    return (directions / np.sqrt(1 + variances / ridge)).astype(np.float32)
