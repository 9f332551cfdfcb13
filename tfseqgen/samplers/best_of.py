from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfseqgen.errors import InputError, require_count, require_positive
from tfseqgen.samplers.beam import Beam
from tfseqgen.samplers.options import LOG_PROB_BESIDE_NATS, TEMPERATURE, TEMPERATURE_BESIDE_NATS
from tfseqgen.samplers.random import Random
from tfseqgen.samplers.sampler import Hypotheses, Sampler, Step

NEEDS_WHOLE_TEXTS = (
    "BestOf gives whole texts to a Python reward, so it cannot stream or be exported"
)


class BestOf(Sampler):
    """Makes `n` outputs for each input, and keeps the one with the highest reward.

    It serves `generate` and its kin, but not `stream` or `export`.

    A reconstructor or a discriminator alone would often choose a garbled output. So by default
    their samples are drawn at a temperature of 0.7, and the model's own opinion counts too.

    Args:
        reward: a function of `rewards.Samples`, which will have no references and no columns.
        sampler: a `Random` one draws the outputs, as by default. A `Beam` gives its `n` best, and
            `generate_scored` then returns the first `n_best` of them in the reward's order.
        log_prob_weight: adds this multiple of the output's mean log-probability per token to the
            reward. By default it is 3 for a reconstructor or a discriminator, and otherwise 0.
    """

    def __init__(
        self,
        n: int,
        reward: Callable[..., Any],
        *,
        sampler: Random | Beam | None = None,
        log_prob_weight: float | None = None,
    ) -> None:
        if not callable(reward) or isinstance(reward, type):
            raise InputError(f"reward must be a function of rewards.Samples, not {reward!r:.60}")
        if getattr(reward, "needs_references", False):
            raise InputError("this reward needs references, and there are none when generating")
        if not isinstance(sampler, Random | Beam | None):
            raise InputError(f"BestOf needs a Random sampler or a Beam, for {n} different outputs")
        self.n = require_count("n", n)
        self.reward = reward
        if log_prob_weight is None:
            log_prob_weight = LOG_PROB_BESIDE_NATS if _is_in_nats(reward) else 0.0
        self.log_prob_weight = require_positive("log_prob_weight", log_prob_weight, or_zero=True)
        self.sampler: Random | Beam = sampler or Random(temperature=self.usual_temperature(reward))
        if isinstance(sampler, Beam):
            if not sampler.n_best <= n <= sampler.width:
                raise InputError(
                    f"the best of {n} needs a beam at least that wide, and an n_best of at most {n}"
                )
            self.n_best = sampler.n_best
            self.sampler = Beam(sampler.width, length_penalty=sampler.length_penalty, n_best=n)

    @staticmethod
    def usual_temperature(reward: Callable[..., Any]) -> float:
        """Return the temperature of the default sampler for this reward."""
        return TEMPERATURE_BESIDE_NATS if _is_in_nats(reward) else TEMPERATURE

    def sample(self, step: Step, state: Any, keys: tf.Tensor, max_length: int) -> Hypotheses:
        raise InputError(NEEDS_WHOLE_TEXTS)


def _is_in_nats(reward: Callable[..., Any]) -> bool:
    return getattr(reward, "is_in_nats", False)
