import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen import objectives
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.objectives.unsupervised.denoising import Noise
from tfseqgen.recipes.unpaired.recipe import PseudoPairs, Recipe
from tfseqgen.unpaired.contexts import Contexts
from tfseqgen.unpaired.corpora import DOMAINS, OTHER
from tfseqgen.unpaired.dictionary import VIEWS, induce_dictionary
from tfseqgen.unpaired.shared_embeddings import share_embeddings

# Languages differ in their order of words, and in which small ones they need.
_NOISE = Noise(drop=0.1, blank=0.0, shuffle=2)
_WORDS_AT_ONCE = 200_000


class Translation(Recipe):
    """Translates between two languages, from texts of each on the same subjects.

    It starts from word-by-word translation, by a dictionary that it induces.

    Args:
        word_list: pairs of a word of `a` and a word of `b`, to help the dictionary. Languages that
            share no names or numbers need one.
    """

    takes_teacher = False
    judged_by = ("round_trip", "fluency", "accuracy")
    coverage = 0.98
    start_passes = 4
    passes = 16
    start_share = 0.12
    learning_rate = 6e-3
    batch_tokens = 1000
    _edited_a_minute = 20_000_000

    def __init__(
        self,
        a: Texts,
        b: Texts,
        *,
        word_list: Iterable[Sequence[Any]] | Mapping[str, str] = (),
        **settings: Any,
    ) -> None:
        super().__init__(a, b, **settings)
        tokenizer = self._words.tokenizer
        entries = word_list.items() if isinstance(word_list, Mapping) else word_list
        words = as_texts([word for entry in entries for word in entry[:2]], "word_list")
        listed = tokenizer.encode_words(tf.constant(words, tf.string)).numpy().reshape(-1, 2)
        first, second = (Contexts(self._words.columns[x], self._words.size, VIEWS) for x in DOMAINS)
        dictionary = induce_dictionary(first, second, tokenizer.vocabulary, listed)
        self._into = dictionary.into
        if settings.get("start_from") is None and self.model.backbone.can_grow:
            share_embeddings(self.model, self._words, dictionary)

    def objectives(self) -> list[objectives.Objective]:
        # The first stage has taught it not to copy, and a bar would keep rare names from passing.
        return [objectives.BackTranslation(foreign_ratio=None)]

    def _edit(self, texts: list[str], to: str) -> list[str]:
        return self._words.rewrite(texts, self._into[to], _WORDS_AT_ONCE)

    def _pseudo_pairs(self, words: float, rng: np.random.Generator) -> PseudoPairs:
        """Return real texts as the targets, and their rough translations as the sources."""

        def roughly(ids: np.ndarray, to: str) -> np.ndarray:
            return _NOISE(self._into[to](ids, rng), rng.integers(2**62)).numpy()

        pairs = {}
        for to in DOMAINS:
            targets = self._drawn(to, words / 2, rng, passes=self.start_passes)
            edit = functools.partial(roughly, to=OTHER[to])
            pairs[to] = self._words.rewrite(targets, edit, _WORDS_AT_ONCE), targets
        return pairs
