"""A pretrained encoder's states for a user's own words, and their vectors for comparing them."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.special

from tfseqgen.data.ids import END_ID
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.ops.vectors import unit_length
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone
from tfseqgen.pretrained.text_encoder import by_row
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer, flatten
from tfseqgen.tokenizers.column import Column

_MOST_TOKENS_A_WORD = 16
SHARPNESS = 15.0  # From cosines to logits.
_CONFIDENT = 0.4  # The least posterior of a link that the projection learns from.
_FEW_LINKS = 1000
_TINY = 1e-6


class States(NamedTuple):
    """The encoder's states for one sentence. A word may have any number of tokens, even none."""

    tokens: np.ndarray  # [tokens, width]
    counts: np.ndarray  # Each word's tokens, [words]


class WordStates:
    """Runs an encoder over sentences, tokenising each word alone so that no token spans two."""

    def __init__(
        self, backbone: EncoderBackbone, tokenizer: PretrainedTokenizer, layer: int
    ) -> None:
        self._tokenizer = tokenizer
        self._window = backbone.longest_text - 1
        self._first = len(backbone.first)
        self._read = AnyShape(lambda batch: [backbone.read(batch["text_ids"]).padded(layer)])

    def __call__(self, sentences: Sequence[list[str]]) -> list[States]:
        tokens = self.tokenize(sentences)
        ids = [list(itertools.chain.from_iterable(words)) for words in tokens]
        plans = [_windows(len(sentence_ids), self._window) for sentence_ids in ids]
        rows = [
            [*sentence_ids[window.start : window.start + self._window], END_ID]
            for sentence_ids, plan in zip(ids, plans, strict=True)
            for window in plan
        ]
        column = Column(*Column.store([flatten(rows)]), texts=())
        read = iter(by_row(self._read, column))
        states = []
        for words, plan in zip(tokens, plans, strict=True):
            parts = [next(read)[0][self._first :][window.used] for window in plan]
            states.append(States(np.concatenate(parts), np.array([*map(len, words)])))
        return states

    def tokenize(self, sentences: Sequence[list[str]]) -> list[list[list[int]]]:
        """Return the ids of each word of each sentence."""
        words = list(set(itertools.chain.from_iterable(sentences)))
        # With its space, which some tokenizers make a part of the word's first token.
        encoded = self._tokenizer.encode([f" {word}" for word in words])
        # A word may spell a special token, and must not pad or end its sentence.
        kept = ([x for x in ids if x > END_ID][:_MOST_TOKENS_A_WORD] for ids in encoded)
        ids_of = dict(zip(words, kept, strict=True))
        return [[ids_of[word] for word in sentence] for sentence in sentences]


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


class _Window(NamedTuple):
    start: int
    used: slice  # From its start.


def _windows(length: int, size: int) -> list[_Window]:
    """Cover a sentence with half-overlapping windows. A token is used where it has most context.

    >>> [(start, used.start, used.stop) for start, used in _windows(10, 4)]
    [(0, 0, 3), (2, 1, 3), (4, 1, 3), (6, 1, 4)]
    """
    last = max(length - size, 0)
    starts = [*range(0, last, max(size // 2, 1)), last]
    middles = [(before + size + after) // 2 for before, after in itertools.pairwise(starts)]
    bounds = itertools.pairwise([0, *middles, length])
    return [
        _Window(start, slice(low - start, high - start))
        for start, (low, high) in zip(starts, bounds, strict=True)
    ]
