from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfseqgen.errors import InputError, require_count
from tfseqgen.samplers.random import Random
from tfseqgen.samplers.sampler import Hypotheses, Sampler, Step

NEEDS_WHOLE_TEXTS = (
    "BestOf gives whole texts to a Python reward, so it cannot stream or be exported"
)


class BestOf(Sampler):
    """Draws `n` outputs for each input, and keeps the one with the highest reward.

    It serves `generate` and its kin, but not `stream` or `export`.

    Args:
        reward: a function of `rewards.Samples`, which will have no references and no columns.
        sampler: what draws them: by default `Random()`.
    """

    def __init__(
        self, n: int, reward: Callable[..., Any], *, sampler: Random | None = None
    ) -> None:
        if not callable(reward) or isinstance(reward, type):
            raise InputError(f"reward must be a function of rewards.Samples, not {reward!r:.60}")
        if getattr(reward, "needs_references", False):
            raise InputError("this reward needs references, and there are none when generating")
        if not isinstance(sampler, Random | None):
            raise InputError(f"BestOf needs a Random sampler, to get {n} outputs that differ")
        self.n = require_count("n", n)
        self.reward = reward
        self.sampler = sampler or Random()

    def sample(self, step: Step, state: Any, keys: tf.Tensor, max_length: int) -> Hypotheses:
        raise InputError(NEEDS_WHOLE_TEXTS)
