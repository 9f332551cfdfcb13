import math
import random
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfseqgen import objectives, samplers
from tfseqgen.data.ids import END_ID
from tfseqgen.data.texts import Texts, drawn_rows, pick, spread
from tfseqgen.engine.run import is_interrupted
from tfseqgen.errors import InputError, LostTextWarning, require_count
from tfseqgen.generation.samples import Samples
from tfseqgen.recipes.unpaired.judge import System
from tfseqgen.recipes.unpaired.recipe import Callbacks, PseudoPairs, Recipe
from tfseqgen.unpaired.corpora import DOMAINS
from tfseqgen.unpaired.extraction import LENGTH_RANGE, Extraction
from tfseqgen.unpaired.word_forms import WordForms

_WORDS_AT_ONCE = 6000
_WORST_REWARD = -2.0
# The shares of the time for learning to write documents, and summaries. Writing them has the rest.
_EXPANDING_SHARE, _SUMMARIZING_SHARE = 0.35, 0.4
_WORDS_WRITTEN_PER_TOKEN_LEARNED = 0.5  # So many fit into that rest, on any machine.
_MOST_EXPANSIONS = 2  # Of one summary.
_EXPANDED_AT_ONCE = 256
_LONGEST_HEADLINE = 15  # Words.
# Of a teacher's summaries.
_LENGTH_FACTOR = 2
_LEAST_FAITHFUL = 0.5


class Summarization(Recipe):
    """Shortens the documents `a` into texts like the summaries `b`, which are of other documents.

    A search finds the extract of each document that says most and reads best, and a new model
    learns to write those. A pretrained model learns the other way first, from extract to document.
    It then expands real summaries into documents, and learns to summarize from those pairs, so that
    its targets are people's sentences.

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
        self._has_own_length = length is not None
        can_expand = self.model.backbone.training_defaults.expands_summaries
        self._expands = can_expand and not (settings.get("as_first_released") or self._teaching)

    def objectives(self) -> list[objectives.Objective]:
        length = self._in_tokens(self.length, "b")
        limit = min(3 * length, self.model.max_length)
        if self._expands:  # The search's own score would lead the model back to its extracts.
            return [objectives.Reconstruction(to="b", length=length, max_length=limit)]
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
        if proposals := self.proposals.get("b"):
            # A pretrained model learns more from a few good pairs than from many extracts.
            is_pretrained = self.model.backbone.training_defaults.expands_summaries
            rest = proposals.rejected if is_pretrained else documents
            rest = [text for text in rest if text not in proposals.labels]
            summaries = [*proposals.labels.values(), *self._edit(rest, "b")]
            return {"b": ([*proposals.labels, *rest], summaries)}
        if not self._expands:
            return {"b": (documents, self._edit(documents, "b"))}
        forms = WordForms(self._words)
        extracts = self._words.rewrite(
            documents, lambda ids: forms(self._extraction(ids), rng), _WORDS_AT_ONCE
        )
        return {"a": (extracts, documents)}

    def _teacher_prompts(self, to: str) -> list[str]:
        kind = "headline" if self.length <= _LONGEST_HEADLINE else "summary"
        plain = f"Write a short {kind} for this article: {{text}}"
        like = f"Write a {kind} of about {self.length} words for this article, in their manner"
        return [plain, f"These are of other articles:\n{{examples}}\n\n{like}: {{text}}"]

    def _accepts_labels(self, sources: list[str], labels: list[str], to: str) -> np.ndarray:
        """A summary must be of about the length, and have most of its words from its document."""

        def accepts(documents: np.ndarray, summaries: np.ndarray) -> np.ndarray:
            is_word = summaries > END_ID
            is_kept = (summaries[:, :, None] == documents[:, None]).any(axis=2) & is_word
            lengths = is_word.sum(axis=1)
            is_near = (lengths >= self.length / _LENGTH_FACTOR) & (
                lengths <= self.length * _LENGTH_FACTOR
            )
            return is_near & (is_kept.sum(axis=1) >= _LEAST_FAITHFUL * lengths)

        return self._words.score_pairs(sources, labels, accepts)

    def _learn(self, pairs: PseudoPairs, **settings: Any) -> None:
        if not self._expands:
            return super()._learn(pairs, **settings)
        rng = np.random.default_rng(random.getrandbits(64))
        super()._learn(pairs, **_share_of(settings, _EXPANDING_SHARE))
        # By the steps taken and not by the clock, so that a resumed run gets the same pairs.
        tokens = int(self.model.optimizer.iterations.numpy()) * self.model.default_batch_tokens
        words = _WORDS_WRITTEN_PER_TOKEN_LEARNED * tokens
        count = math.ceil(words / self._words.columns["a"].lengths.mean())
        summaries = self._summaries_to_expand(count, rng)
        documents = self._expanded(summaries, int(rng.integers(2**31)), settings["callbacks"])
        if is_interrupted(settings["callbacks"]):
            return None
        # If the summaries are too few, extracts of real documents make up the number.
        missing = min(count - len(summaries), len(self.training["a"]))
        real = list(pick(self.training["a"], drawn_rows(len(self.training["a"]), missing, rng)))
        pairs = {"b": (documents + real, summaries + self._edit(real, "b"))}
        return super()._learn(pairs, **_share_of(settings, _SUMMARIZING_SHARE))

    def _summaries_to_expand(self, count: int, rng: np.random.Generator) -> list[str]:
        """Draw at most `count` real summaries, of about the length that the user asked for."""
        misses = np.abs(self._words.columns["b"].lengths - 1 - self.length)
        is_near = misses <= LENGTH_RANGE * self.length
        rows = np.flatnonzero(is_near) if self._has_own_length else np.arange(len(misses))
        count = min(count, _MOST_EXPANSIONS * len(rows))
        return list(pick(self.training["b"], rows[drawn_rows(len(rows), count, rng)]))

    def _expanded(self, summaries: Sequence[str], seed: int, callbacks: Callbacks) -> list[str]:
        """Have the model write a document for each summary.

        They are sampled. In greedy ones, the summary's words would stand out among dull filling.
        """
        limit = self._in_tokens(2.5 * self._words.columns["a"].lengths.mean(), "a")
        documents: list[str] = []
        while len(documents) < len(summaries) and not is_interrupted(callbacks):
            sampler = samplers.Random(temperature=0.9, top_k=40, seed=seed + len(documents))
            with warnings.catch_warnings(action="ignore", category=LostTextWarning):
                documents += self.model.generate(
                    summaries[len(documents) : len(documents) + _EXPANDED_AT_ONCE],
                    to="a",
                    sampler=sampler,
                    max_length=min(limit, self.model.max_length),
                    sentences=False,
                )
        return documents

    def _in_tokens(self, words: float, domain: str) -> int:
        """Return how many of the model's tokens so many words of a domain usually take."""
        tokens = self.model.target_tokenizer.lengths(spread(self.training[domain], 1000)).mean()
        return max(round(words * tokens / (self._words.columns[domain].lengths.mean() - 1)), 1)

    def _trivial_system(self) -> dict[str, System]:
        def first_words(texts: list[str], to: str) -> list[str]:
            return [" ".join(text.split()[: self.length]) for text in texts]

        return {f"the first {self.length} words": first_words}


def _share_of(settings: dict[str, Any], share: float) -> dict[str, Any]:
    """Return the arguments of `fit`, with its limits cut to a share."""
    limits = {"minutes": share * settings["minutes"]}
    if "epochs" in settings:
        limits["epochs"] = math.ceil(share * settings["epochs"])
    return settings | limits
