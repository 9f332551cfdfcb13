from typing import Self

import numpy as np

_CHOICES = 20


class Substitution:
    """Puts another word in the place of each word that it has choices for.

    Args:
        choices, chances: for each id, what may replace it, the likeliest first, [ids, choices]
    """

    def __init__(self, choices: np.ndarray, chances: np.ndarray) -> None:
        self.choices = choices
        self.chances = chances

    @classmethod
    def from_plan(cls, plan: np.ndarray, words: np.ndarray, others: np.ndarray, size: int) -> Self:
        """From the weight of each of `others` for each of `words`. Other ids stay as they are."""
        count = min(_CHOICES, len(others))
        choices, chances = np.tile(np.arange(size)[:, None], count), np.ones((size, count))
        best = np.argsort(-plan, axis=1)[:, :count]
        choices[words], chances[words] = others[best], np.take_along_axis(plan, best, axis=1)
        return cls(choices, chances / chances.sum(axis=1, keepdims=True))

    def choices_for(self, ids: np.ndarray) -> np.ndarray:
        """[..., choices]. An id past the vocabulary has only itself."""
        is_known = ids[..., None] < len(self.choices)
        return np.where(is_known, self.choices.take(ids, axis=0, mode="clip"), ids[..., None])

    def __call__(self, ids: np.ndarray, chance: np.random.Generator | None = None) -> np.ndarray:
        """The likeliest replacements or, given a generator, drawn ones."""
        known = np.where(ids < len(self.choices), ids, 0)
        picks = np.zeros_like(ids)
        if chance is not None:
            bounds = np.cumsum(self.chances[:, :-1], axis=1)[known]
            picks = np.sum(chance.random(ids.shape)[..., None] > bounds, axis=-1)
        return np.where(ids == known, self.choices[known, picks], ids)
