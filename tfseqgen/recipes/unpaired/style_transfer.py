import functools
from typing import Any

import numpy as np

from tfseqgen import objectives
from tfseqgen.data.texts import Texts, pick, spread
from tfseqgen.generation.samples import Samples
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.recipes.unpaired.edit_likelihood import EditTrainer
from tfseqgen.recipes.unpaired.recipe import PseudoPairs, Recipe
from tfseqgen.recipes.unpaired.teaching import with_examples
from tfseqgen.unpaired.corpora import DOMAINS, OTHER
from tfseqgen.unpaired.markers import Markers
from tfseqgen.unpaired.style_scores import StyleScores
from tfseqgen.unpaired.style_search import StyleSearch

_WORDS_AT_ONCE = 4000
_LEAST_STYLE = -0.4  # The log of a probability.
_REJECTED_SHARE = 0.2  # By likeness, and again by fluency.
# For each word. A teacher rewrites more freely than the edits; an unrelated text scores about -1.5.
_LEAST_CONTENT = -1.1
_EDITS_TO_CHOOSE_FROM, _SHOWN_EDITS = 100, 4
_UNCHANGED_SHARE = 0.06
_EDIT_WEIGHT = 3.0
_HARM_WEIGHT = 0.4
_TEMPERATURE = 0.8
_SAMPLES = 4
_KL_WEIGHT = 0.005


class StyleTransfer(Recipe):
    """Rewrites a text of either corpus in the style of the other.

    It starts from a search that masks the spans that mark a style, and fills them from the other
    corpus. `improve` rewards it for style, content and fluency, and `fit` leaves that out.
    """

    judged_by = ("accuracy", "kept", "meaning", "fluency")
    coverage = 0.98
    start_passes = 1
    passes = 0.25
    start_share = 1.0  # The rewards gain accuracy, and lose as much in fluency and content.
    learning_rate = 5e-4
    batch_tokens = 300
    _edited_a_minute = 400_000

    def __init__(self, a: Texts, b: Texts, **settings: Any) -> None:
        super().__init__(a, b, **settings)
        markers = Markers(self._words)
        self._scores = StyleScores(self._words, markers)
        self._search = StyleSearch(self._words, markers, self._scores)

    def objectives(self) -> list[objectives.Objective]:
        return [
            objectives.Reinforce(
                functools.partial(self._reward, to=to),
                to=to,
                num_samples=_SAMPLES,
                temperature=_TEMPERATURE,
                kl_weight=_KL_WEIGHT,
                max_length=min(self._words.max_length, self.model.max_length),
            )
            for to in DOMAINS
        ]

    def _reward(self, samples: Samples, to: str) -> np.ndarray:
        """Multiply style, content and fluency, so that none can make up for another."""

        def log_reward(old: np.ndarray, new: np.ndarray) -> np.ndarray:
            gain = self._scores.fluency(new, to) - self._scores.fluency(old, to)
            harm = np.minimum(self._scores.content(old, new, to) + gain, 0)
            return self._scores.style(new, to) + _HARM_WEIGHT * harm

        return np.exp(self._words.score_pairs(samples.sources or [], samples.outputs, log_reward))

    def _edit(self, texts: list[str], to: str) -> list[str]:
        return self._words.rewrite(texts, lambda ids: self._search(ids, to), _WORDS_AT_ONCE)

    def _pseudo_pairs(self, words: float, rng: np.random.Generator) -> PseudoPairs:
        pairs = {}
        for to in DOMAINS:
            sources = self._drawn(OTHER[to], words / 2, rng)
            targets = self._edit(sources, to)
            rows = np.flatnonzero(self._accepted(sources, targets, to))
            # A text that has the style already is to stay as it is.
            share = _UNCHANGED_SHARE * min(words / 2, self._tokens(OTHER[to]))
            unchanged = self._drawn(to, share, rng)
            labels = self.proposals[to].labels if self.proposals else {}
            rows = np.array([row for row in rows if sources[row] not in labels], int)
            pairs[to] = (
                [*labels, *pick(sources, rows), *unchanged],
                [*labels.values(), *pick(targets, rows), *unchanged],
            )
        return pairs

    def _teacher_prompts(self, to: str) -> list[str]:
        """One shows texts of the style, and the other the best of some edits."""
        sources = spread(self.training[OTHER[to]], _EDITS_TO_CHOOSE_FROM)
        edits = self._edit(sources, to)
        total = functools.partial(self._scores.total, to=to)
        gains = self._words.score_pairs(sources, edits, total)
        gains -= self._words.score_pairs(sources, sources, total)
        shown = [
            f"Text: {sources[x]}\nRewrite: {edits[x]}\n" for x in np.argsort(-gains)[:_SHOWN_EDITS]
        ]
        task = "Change as little as you can, and answer with the new text alone."
        return [
            f"Here are texts in one style:\n{{examples}}\n\nRewrite this text in that style. {task}"
            "\n\n{text}",
            with_examples(
                f"Rewrite the last text as the others were. {task}\n\n{{examples}}", shown
            )
            + "\nText: {text}\nRewrite:",
        ]

    def _accepts_labels(self, sources: list[str], labels: list[str], to: str) -> np.ndarray:
        """A rewrite must have the style, and its source's content. A teacher is fluent anyway."""

        def accepts(old: np.ndarray, new: np.ndarray) -> np.ndarray:
            content = self._scores.content(old, new, to) / np.count_nonzero(old, axis=1)
            return (self._scores.style(new, to) > _LEAST_STYLE) & (content > _LEAST_CONTENT)

        return self._words.score_pairs(sources, labels, accepts)

    def _learn(self, pairs: PseudoPairs, **settings: Any) -> None:
        examples = self.model.read_examples(pairs)
        if isinstance(self.model.backbone, GeneratorBackbone):  # Its tokenizer may lack characters.
            self.model.adapt(examples)
        with self.model.distribute_strategy.scope():
            trainer = EditTrainer(self.model, _EDIT_WEIGHT)
        trainer.compile()
        tokens = self.model.backbone.training_defaults.edit_batch_tokens
        trainer.fit(examples, batch_tokens=tokens, **settings)

    def _accepted(self, sources: list[str], targets: list[str], to: str) -> np.ndarray:
        """Tell for each pair whether its style, its content and its fluency are all acceptable."""

        def scores(old: np.ndarray, new: np.ndarray) -> np.ndarray:
            gain = self._scores.fluency(new, to) - self._scores.fluency(old, to)
            content = self._scores.content(old, new, to) / np.count_nonzero(old, axis=1) ** 0.5
            return np.column_stack([self._scores.style(new, to), content, gain])

        style, *others = self._words.score_pairs(sources, targets, scores).T
        is_accepted = style > _LEAST_STYLE
        for values in others:
            is_accepted &= values >= np.quantile(values, _REJECTED_SHARE)
        return is_accepted
