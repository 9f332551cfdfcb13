"""What picking the best of n samples gains, and at what KL: the baseline for tuning."""

import math
import warnings
from typing import NamedTuple

import numpy as np
import scipy.special

from tfseqgen import samplers
from tfseqgen.data.examples import Examples
from tfseqgen.data.texts import Texts
from tfseqgen.errors import LostTextWarning, require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import (
    Reward,
    check_function,
    masked_scores,
    prompts_for,
    samples_for,
)
from tfseqgen.results.resampling import Resampler
from tfseqgen.results.score import Score
from tfseqgen.scoring.models import examples_for


class BestOfPoint(NamedTuple):
    """The mean reward of the best of `n` samples, and that policy's KL from the model.

    `kl` is log n - (n - 1) / n nats: exact if no samples tie, or else an upper bound.
    """

    n: int
    kl: float
    reward: Score


def best_of_n(
    model: Generator,
    texts: Texts | Examples,
    references: Texts | None = None,
    *,
    reward: Reward,
    n: int = 16,
    temperature: float = 1.0,
    max_length: int | None = None,
    seed: int = 0,
) -> list[BestOfPoint]:
    """Estimate the mean reward of the best of 1, 2, ... `n` samples for each prompt.

    A tuned model should beat the point at its own KL. Every point comes from the same `n` samples,
    as the mean over all their subsets of that size (Nakano et al., 2021). A point has its `n`, its
    `kl` from the model in nats, and its `reward` as a `Score`.

    Args:
        texts: the prompts or, for a language model, real texts; or what `text.read_table` gives.
    """
    check_function(reward)
    examples = examples_for(model, texts, references)
    examples = examples.select(np.repeat(np.arange(len(examples)), require_count("n", n)))
    sampler = samplers.Random(temperature=temperature, seed=seed)
    with warnings.catch_warnings(action="ignore", category=LostTextWarning):
        outputs = model.generate(prompts_for(examples), sampler=sampler, max_length=max_length)
    samples = samples_for(examples, outputs)
    scores, resampler = masked_scores(reward, samples).reshape(-1, n), Resampler(seed=seed)
    return [
        BestOfPoint(size, kl_of(size), resampler.mean(expected_maxima(scores, size)).score())
        for size in range(1, n + 1)
    ]


def kl_of(n: int) -> float:
    """Return the KL of the best of `n` samples from the model that draws them, in nats."""
    return math.log(n) - (n - 1) / n


def expected_maxima(scores: np.ndarray, size: int) -> np.ndarray:
    """Return, for each row, the mean of the maxima of all its subsets of this size.

    A masked score is no maximum.

    >>> expected_maxima(np.array([[3.0, 0.0, 6.0]]), 2)
    array([5.])
    """
    ranked = np.sort(np.ma.filled(scores, -np.inf), axis=1)
    subsets_topped = scipy.special.comb(np.arange(scores.shape[1]), size - 1)
    if np.isfinite(ranked).all():
        return ranked @ (subsets_topped / subsets_topped.sum())
    return np.ma.average(np.ma.fix_invalid(ranked, fill_value=0), axis=1, weights=subsets_topped)
