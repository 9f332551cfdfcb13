"""Turning the words of an extract into the forms that summaries prefer."""

import collections

import numpy as np

from tfseqgen.unpaired.word_corpora import WordCorpora

_SHORTEST_STEM = 4
_LONGEST_ENDING = 2
_MOST_FORMS = 4


class WordForms:
    """Redraws each word among those that differ from it only in their endings.

    The odds are the words' counts in the summaries, so "launched" mostly becomes "launches". That
    can be wrong, so it suits the source of a pseudo-pair, and never its target.
    """

    def __init__(self, words: WordCorpora) -> None:
        vocabulary, counts = words.tokenizer.vocabulary, words.counts["b"]
        by_stem = collections.defaultdict(set)
        for word in np.flatnonzero(counts[:-1]).tolist():
            for stem in _stems(vocabulary[word]):
                by_stem[stem].add(word)
        self._forms = np.tile(np.arange(words.size)[:, None], _MOST_FORMS)
        odds = np.zeros(self._forms.shape)
        for word, spelling in enumerate(vocabulary):
            others = {x for stem in _stems(spelling) for x in by_stem.get(stem, ())} - {word}
            forms = [word, *sorted(others, key=lambda x: (-counts[x], x))][:_MOST_FORMS]
            self._forms[word, : len(forms)] = forms
            odds[word, : len(forms)] = counts[forms]
        odds[:, 0] += 1
        self._bounds = np.cumsum(odds, axis=1) / odds.sum(axis=1, keepdims=True)

    def __call__(self, ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return padded ids with their forms redrawn. Ids past the vocabulary stay."""
        known = np.minimum(ids, len(self._forms) - 1)
        places = np.argmax(rng.random(ids.shape)[..., None] <= self._bounds[known], axis=-1)
        return np.where(ids == known, self._forms[known, places], ids)


def _stems(word: str) -> list[str]:
    shortest = max(len(word) - _LONGEST_ENDING, _SHORTEST_STEM)
    return [word[:end] for end in range(shortest, len(word) + 1)] if word.isalpha() else []
