"""A pretrained encoder's states for a user's own words, in sentences of any length."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfseqgen.data.ids import END_ID
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone
from tfseqgen.pretrained.text_encoder import by_row
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer, flatten
from tfseqgen.tokenizers.column import Column

_MOST_TOKENS_A_WORD = 16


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
