"""Ratings as a reward model's examples, and the two ways in which it fits scores."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.stats
import tensorflow as tf

from tfseqgen.data.examples import Examples
from tfseqgen.data.ratings import Choice, Rating, Scored, prompts_of
from tfseqgen.errors import InputError


class Fitting(NamedTuple):
    """How a reward model fits people's scores.

    Attributes:
        targets: turns the scores into targets.
        loss: a function of targets and logits.
        fewest_steps: the least length of a run that has no limit of its own.
    """

    targets: Callable[[np.ndarray], np.ndarray]
    loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
    batch_size: int
    fewest_steps: int


def _scaled_ranks(scores: np.ndarray) -> np.ndarray:
    ranks = scipy.stats.rankdata(scores)
    ranks -= ranks.min()
    return ranks / ranks.max() if ranks.any() else ranks + 0.5


def _standard_scores(scores: np.ndarray) -> np.ndarray:
    return scipy.stats.zscore(scores) if np.ptp(scores) else np.zeros_like(scores)


BY_RANK = Fitting(_scaled_ranks, tf.nn.sigmoid_cross_entropy_with_logits, 32, fewest_steps=120)
BY_SCORE = Fitting(_standard_scores, tf.math.squared_difference, 16, fewest_steps=0)


class RatedReplies(Examples):
    """Ratings as examples. A score becomes a target; a choice has NaN and a rejected reply."""

    description = "ratings"

    def __init__(self, ratings: list[Rating], fitting: Fitting) -> None:
        if not ratings:
            raise InputError("there are no ratings to work on")
        self.prompts = prompts_of(ratings)
        self.replies = [x.completion if isinstance(x, Scored) else x.chosen for x in ratings]
        self.rejected = [x.rejected if isinstance(x, Choice) else "" for x in ratings]
        self.targets = np.full(len(ratings), np.nan, np.float32)
        if scores := [x.score for x in ratings if isinstance(x, Scored)]:
            is_scored = [isinstance(x, Scored) for x in ratings]
            self.targets[is_scored] = fitting.targets(np.array(scores, float))

    @property
    def inputs(self) -> list[str]:
        return self.prompts
