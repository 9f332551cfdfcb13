from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen import objectives
from tfseqgen.objectives.noise import Noise
from tfseqgen.recipes.unpaired.contexts import Contexts
from tfseqgen.recipes.unpaired.corpora import DOMAINS
from tfseqgen.recipes.unpaired.dictionary import induce_dictionary
from tfseqgen.recipes.unpaired.recipe import Recipe
from tfseqgen.text.texts import Texts, as_texts

# Languages differ in their order of words, and in which small ones they need.
_NOISE = Noise(drop=0.1, blank=0.0, shuffle=2)


class Translation(Recipe):
    """Translates between two languages, from texts of each on the same subjects.

    It starts from word-by-word translation, by a dictionary that it induces.

    Args:
        word_list: pairs of a word of `a` and a word of `b`, to help the dictionary. Languages that
            share no names or numbers need one.
    """

    judged_by = ("round_trip", "fluency", "accuracy")
    coverage = 0.99
    start_passes = 4
    passes = 16
    start_share = 0.15
    learning_rate = 6e-3
    batch_tokens = 1000

    def __init__(
        self,
        a: Texts,
        b: Texts,
        *,
        word_list: Iterable[Sequence[Any]] | Mapping[str, str] = (),
        **settings: Any,
    ) -> None:
        super().__init__(a, b, **settings)
        tokenizer = self.model.target_tokenizer
        entries = word_list.items() if isinstance(word_list, Mapping) else word_list
        words = as_texts([word for entry in entries for word in entry[:2]], "word_list")
        listed = tokenizer.encode_words(tf.constant(words, tf.string)).numpy().reshape(-1, 2)
        first, second = (Contexts(self._columns[x], tokenizer.vocabulary_size) for x in DOMAINS)
        dictionaries = induce_dictionary(first, second, tokenizer.vocabulary, listed)
        self._into = dict(zip(DOMAINS, dictionaries, strict=True))

    def objectives(self) -> list[objectives.Objective]:
        return [objectives.BackTranslation()]

    def _edit(self, ids: np.ndarray, to: str, chance: np.random.Generator | None) -> np.ndarray:
        ids = self._into[to](ids, chance)
        return ids if chance is None else _NOISE(ids, chance.integers(2**62)).numpy()
