import math
from typing import Any

import numpy as np

from tfseqgen import objectives
from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.discriminator import Discriminator
from tfseqgen.recipes.unpaired.corpora import DOMAINS
from tfseqgen.recipes.unpaired.judge import System
from tfseqgen.recipes.unpaired.recipe import MOST_PSEUDO_PAIRS, Recipe
from tfseqgen.text import END_ID, PADDING_ID
from tfseqgen.text.texts import Texts

_STEM_LETTERS = 5
_SMOOTHING = 10
_MAX_LOG_RATIO = 1.0
_POSITION_PENALTY = 0.4


class Summarization(Recipe):
    """Shortens the documents `a` into texts like the summaries `b`, which are of other documents.

    It starts by picking the words that stand early and that summaries favour.

    Args:
        length: of a summary, in words. By default that of the summaries `b`.
    """

    writes = ("b",)
    judged_by = ("accuracy", "faithful", "fluency")
    coverage = 0.9
    start_passes = 2
    passes = 0.4
    start_share = 0.5
    learning_rate = 5e-4
    batch_tokens = 800

    def __init__(self, a: Texts, b: Texts, *, length: int | None = None, **settings: Any) -> None:
        super().__init__(a, b, **settings)
        documents, summaries = (self._columns[name].lengths.mean() - 1 for name in DOMAINS)
        if documents <= summaries:
            raise InputError(
                f"the documents have {documents:.0f} words on average and the summaries "
                f"{summaries:.0f}: give the documents first"
            )
        self.length = round(summaries) if length is None else require_count("length", length)
        if self.length >= documents:
            usual = f"{documents:.0f} words on average"
            raise InputError(f"the length is {length}, but a document has only {usual}")
        self._salience = self._log_ratios()

    def objectives(self) -> list[objectives.Objective]:
        discriminator = Discriminator(self.model.target_tokenizer)
        return [
            objectives.Reconstruction(to="b", length=self.length, num_samples=2, kl_weight=0.02),
            objectives.Adversarial(discriminator, to="b", weight=0.05),
        ]

    def _log_ratios(self) -> np.ndarray:
        """How much commoner each id's stem is in summaries. The last is for unknown words."""
        vocabulary = [*self.model.target_tokenizer.vocabulary, ""]
        _, stems = np.unique([x.lower()[:_STEM_LETTERS] for x in vocabulary], return_inverse=True)
        documents, summaries = (
            np.bincount(stems, self._columns[x].counts(len(stems) - 1), len(stems)) for x in DOMAINS
        )
        expected = documents * summaries.sum() / documents.sum()
        ratios = np.log((summaries + _SMOOTHING) / (expected + _SMOOTHING))
        return np.minimum(ratios, _MAX_LOG_RATIO)[stems]

    def _edit(self, ids: np.ndarray, to: str, chance: np.random.Generator | None) -> np.ndarray:
        if to == "a":
            raise InputError("no simple edit makes a document of a summary")
        places = np.arange(ids.shape[1])
        scores = self._salience.take(ids, mode="clip") - _POSITION_PENALTY * places / self.length
        order = np.argsort(ids, axis=1, kind="stable")
        is_repeat = np.zeros(ids.shape, bool)
        ascending = np.take_along_axis(ids, order, axis=1)
        np.put_along_axis(is_repeat, order[:, 1:], np.diff(ascending) == 0, axis=1)
        scores[is_repeat | (ids <= END_ID)] = -np.inf
        ranks = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1)
        return np.where((ranks < self.length) & np.isfinite(scores), ids, PADDING_ID)

    def _pseudo_pairs(self, to: str, chance: np.random.Generator) -> tuple[list[str], list[str]]:
        """The documents and their picked words, each way round. The reconstructor gets fewer."""
        stride = math.ceil(len(self.training["a"]) / MOST_PSEUDO_PAIRS) * (1 if to == "b" else 4)
        documents = list(self.training["a"][::stride])
        picked = self.edit(documents, to="b")
        return (documents, picked) if to == "b" else (picked, documents)

    def _trivial_system(self) -> dict[str, System]:
        def first_words(texts: list[str], to: str) -> list[str]:
            return [" ".join(text.split()[: self.length]) for text in texts]

        return {f"the first {self.length} words": first_words}
