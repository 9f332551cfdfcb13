from typing import Self

import numpy as np

_CHOICES = 20


class Substitution:
    """Puts another word in the place of each word that it has choices for.

    Args:
        choices, probabilities: what may replace each id, the likeliest first, [ids, choices]
    """

    def __init__(self, choices: np.ndarray, probabilities: np.ndarray) -> None:
        self.choices = choices
        self.probabilities = probabilities

    @classmethod
    def from_plan(cls, plan: np.ndarray, words: np.ndarray, others: np.ndarray, size: int) -> Self:
        """Make one from the weight of each of `others` for each of `words`. Other ids stay."""
        count = min(_CHOICES, len(others))
        choices, probabilities = np.tile(np.arange(size)[:, None], count), np.ones((size, count))
        best = np.argsort(-plan, axis=1)[:, :count]
        choices[words], probabilities[words] = others[best], np.take_along_axis(plan, best, axis=1)
        return cls(choices, probabilities / probabilities.sum(axis=1, keepdims=True))

    def choices_for(self, ids: np.ndarray) -> np.ndarray:
        """Return each id's replacements, [..., choices]. One past the vocabulary keeps itself."""
        is_known = ids[..., None] < len(self.choices)
        return np.where(is_known, self.choices.take(ids, axis=0, mode="clip"), ids[..., None])

    def __call__(self, ids: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """Replace each id with its likeliest choice or, given an `rng`, with a drawn one."""
        known = np.where(ids < len(self.choices), ids, 0)
        picks = np.zeros_like(ids)
        if rng is not None:
            bounds = np.cumsum(self.probabilities[:, :-1], axis=1)[known]
            picks = np.sum(rng.random(ids.shape)[..., None] > bounds, axis=-1)
        return np.where(ids == known, self.choices[known, picks], ids)
