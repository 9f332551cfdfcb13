from typing import Any

import numpy as np

from tfseqgen import objectives
from tfseqgen.data.texts import Texts
from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.samples import Samples
from tfseqgen.recipes.unpaired.judge import System
from tfseqgen.recipes.unpaired.recipe import PseudoPairs, Recipe
from tfseqgen.unpaired.corpora import DOMAINS
from tfseqgen.unpaired.extraction import Extraction

_WORDS_AT_ONCE = 6000
_WORST_REWARD = -2.0


class Summarization(Recipe):
    """Shortens the documents `a` into texts like the summaries `b`, which are of other documents.

    It starts from a search for the extract that says most and reads best.

    Args:
        length: of a summary on average, in words. By default that of the summaries `b`.
    """

    writes = ("b",)
    judged_by = ("accuracy", "faithful", "meaning", "fluency")
    coverage = 0.9
    start_passes = 4
    passes = 0.4
    start_share = 1.0  # The reward does not improve on the first stage.
    learning_rate = 5e-4
    batch_tokens = 800
    _edited_a_minute = 1_500_000

    def __init__(self, a: Texts, b: Texts, *, length: int | None = None, **settings: Any) -> None:
        super().__init__(a, b, **settings)
        documents, summaries = (self._words.columns[x].lengths.mean() - 1 for x in DOMAINS)
        if documents <= summaries:
            raise InputError(
                f"the documents have {documents:.0f} words on average and the summaries "
                f"{summaries:.0f}: give the documents first"
            )
        self.length = round(summaries) if length is None else require_count("length", length)
        if self.length >= documents:
            usual = f"{documents:.0f} words on average"
            raise InputError(f"the length is {length}, but a document has only {usual}")
        self._extraction = Extraction(self._words, summaries if length is None else length)

    def objectives(self) -> list[objectives.Objective]:
        limit = min(3 * self.length, self.model.max_length)
        return [
            objectives.Reinforce(
                self._reward, to="b", temperature=0.8, kl_weight=0.01, max_length=limit
            )
        ]

    def _reward(self, samples: Samples) -> np.ndarray:
        scores = self._words.score_pairs(
            samples.sources or [], samples.outputs, self._extraction.score
        )
        return np.maximum(scores, _WORST_REWARD)

    def _edit(self, texts: list[str], to: str) -> list[str]:
        if to == "a":
            raise InputError("no simple edit makes a document of a summary")
        return self._words.rewrite(texts, self._extraction, _WORDS_AT_ONCE)

    def _pseudo_pairs(self, words: float, rng: np.random.Generator) -> PseudoPairs:
        documents = self._drawn("a", words, rng)
        return {"b": (documents, self._edit(documents, "b"))}

    def _trivial_system(self) -> dict[str, System]:
        def first_words(texts: list[str], to: str) -> list[str]:
            return [" ".join(text.split()[: self.length]) for text in texts]

        return {f"the first {self.length} words": first_words}
