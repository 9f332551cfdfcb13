import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

import keras
import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import Reward, Samples, masked_scores
from tfseqgen.rewards.reward import attach_reward, deserialize_reward, serialize_reward


@keras.saving.register_keras_serializable(package="tfseqgen")
class WeightedSum:
    """Several rewards as one, from (reward, weight) pairs or a mapping of the same.

    >>> from tfseqgen.rewards import Length, Rouge
    >>> both = WeightedSum([(Rouge(), 1.0), (Length(4), 0.5)])
    >>> both(Samples(outputs=["a cat"], references=["a cat"]))
    array([0.75])
    """

    def __init__(self, terms: Iterable[tuple[Reward, float]] | Mapping[Reward, float]) -> None:
        self.terms = list(terms.items() if isinstance(terms, Mapping) else terms)
        if not self.terms or not all(map(_is_term, self.terms)):
            raise InputError("WeightedSum takes one or more (reward, finite weight) pairs")

    @property
    def needs_references(self) -> bool:
        return any(getattr(reward, "needs_references", False) for reward, _ in self.terms)

    @property
    def is_in_nats(self) -> bool:
        return any(getattr(reward, "is_in_nats", False) for reward, _ in self.terms)

    def attach(self, model: Generator) -> None:
        for reward, _ in self.terms:
            attach_reward(reward, model)

    def __call__(self, samples: Samples) -> np.ndarray:
        terms = [(masked_scores(term, samples), weight) for term, weight in self.terms]
        total = np.sum([weight * _neutral(scores, samples) for scores, weight in terms], 0)
        is_missing = np.all([scores.mask for scores, _ in terms], 0)
        return np.ma.array(total, mask=is_missing) if is_missing.any() else total

    def get_config(self) -> dict[str, Any]:
        return {"terms": [[serialize_reward(reward), weight] for reward, weight in self.terms]}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls([(deserialize_reward(reward), weight) for reward, weight in config["terms"]])


def terms_of(reward: Reward | None) -> list[Reward | None]:
    """Return the rewards that a weighted sum holds, at any depth, or else the reward itself."""
    if isinstance(reward, WeightedSum):
        return [inner for term, _ in reward.terms for inner in terms_of(term)]
    return [reward]


def _neutral(scores: np.ma.MaskedArray, samples: Samples) -> np.ndarray:
    """Give a sample that a term left unscored its prompt's mean, so that it gains nothing by it."""
    prompts, filled = (
        np.array(samples.source_texts or [""] * len(samples), object),
        scores.filled(0),
    )
    for prompt in set(prompts[scores.mask]):
        if (group := scores[prompts == prompt]).count():
            filled[scores.mask & (prompts == prompt)] = group.mean()
    return filled


def _is_term(term: Any) -> bool:
    match term:
        case (reward, int() | float() | np.number() as weight):
            return callable(reward) and math.isfinite(weight)
    return False
