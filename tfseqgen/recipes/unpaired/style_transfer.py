from typing import Any

import numpy as np

from tfseqgen import objectives
from tfseqgen.errors import InputError
from tfseqgen.recipes.unpaired.contexts import Contexts, csls, transport
from tfseqgen.recipes.unpaired.corpora import DOMAINS, OTHER
from tfseqgen.recipes.unpaired.recipe import Recipe
from tfseqgen.recipes.unpaired.substitution import Substitution
from tfseqgen.text import END_ID, UNKNOWN_ID
from tfseqgen.text.texts import Texts

_SMOOTHING = 10
# How many times as common a word is in its own style.
_SLIGHT = 1.5
_CLEAR = 6.0
_NEIGHBOURS = 1000
_MOST_MARKERS = 3000
_TEMPERATURE = 0.1


class StyleTransfer(Recipe):
    """Rewrites a text of either corpus in the style of the other.

    It starts by swapping the words that mark a style for the other style's words that stand in
    the same contexts.
    """

    judged_by = ("accuracy", "kept")
    coverage = 0.98
    start_passes = 1
    passes = 0.25
    start_share = 0.5
    learning_rate = 2e-3
    batch_tokens = 1000

    def __init__(self, a: Texts, b: Texts, **settings: Any) -> None:
        super().__init__(a, b, **settings)
        size = self.model.target_tokenizer.vocabulary_size
        contexts = {name: Contexts(self._columns[name], size) for name in DOMAINS}
        shares = {name: each.counts / each.counts.sum() for name, each in contexts.items()}
        floor = _SMOOTHING / min(each.counts.sum() for each in contexts.values())
        self._salience = {}
        markers = {}
        for name, own in contexts.items():
            ratios = (shares[name] + floor) / (shares[OTHER[name]] + floor)
            ratios[: UNKNOWN_ID + 1] = 1
            markers[name] = own.ranked[ratios[own.ranked] > _SLIGHT][:_MOST_MARKERS]
            if not markers[name].size:
                raise InputError(f"no word is clearly commoner in corpus {name}, to mark its style")
            # With a place for the words outside the vocabulary.
            self._salience[name] = np.append(
                np.log(ratios / _SLIGHT) / np.log(_CLEAR / _SLIGHT), -1
            )
        shared = np.argsort(-np.minimum(*shares.values()), kind="stable")[:_NEIGHBOURS]
        first, second = (contexts[name].vectors(markers[name], shared) for name in DOMAINS)
        supply, demand = (
            ((shares[x] - shares[OTHER[x]]) * self._salience[x][:-1].clip(0, 1))[markers[x]]
            for x in DOMAINS
        )
        plan = transport(csls(first @ second.T), supply, demand, _TEMPERATURE)
        self._into = {
            "a": Substitution.from_plan(plan.T, markers["b"], markers["a"], size),
            "b": Substitution.from_plan(plan, markers["a"], markers["b"], size),
        }

    def objectives(self) -> list[objectives.Objective]:
        return [objectives.BackTranslation(foreign_ratio=_SLIGHT)]

    def _pseudo_pairs(self, to: str, chance: np.random.Generator) -> tuple[list[str], list[str]]:
        """Real targets teach it to write well, but alone they teach it to change too little."""
        edited, targets = (side[::3] for side in super()._pseudo_pairs(to, chance))
        sources = self._drawn(OTHER[to], chance)[: 2 * len(targets)]
        return edited + sources, targets + self.edit(sources, to=to)

    def _edit(self, ids: np.ndarray, to: str, chance: np.random.Generator | None) -> np.ndarray:
        salience = self._salience[OTHER[to]].take(ids, mode="clip")
        is_swapped = salience > (0.5 if chance is None else chance.random(ids.shape) ** 0.5)
        is_swapped |= salience == salience.max(axis=1, keepdims=True)
        return np.where(is_swapped & (ids > END_ID), self._into[to](ids, chance), ids)
