"""Telling a run that has diverged, so that it replaces no model."""

import math
from collections.abc import Sequence

import numpy as np

from tfseqgen.errors import DivergenceError
from tfseqgen.generation.generator import Generator

Sides = tuple[Sequence[str], ...]

# In nats per token, past the loss of a uniform guess.
_MARGIN_IN_TRAINING = 1.0
_MARGIN_IN_FINE_TUNING = 20.0  # A reward may well make a model sure of other outputs.


def check_trained(model: Generator, training: Sides, *, was_new: bool = True) -> None:
    """One that knew other texts may well begin worse than a guess on these."""
    margin = _MARGIN_IN_TRAINING if was_new else _MARGIN_IN_FINE_TUNING
    _require_below(_loss(model, _probes(model, training)), model, margin)


def _probes(model: Generator, sides: Sides) -> Sides:
    stride = math.ceil(len(sides[0]) / model.backbone.training_defaults.probes)
    return tuple(texts[::stride] for texts in sides)


def _loss(model: Generator, sides: Sequence[Sequence[str]]) -> float:
    tokens = np.minimum(model.target_tokenizer.lengths(sides[-1]) + 1, model.max_length)
    return float(-model.log_prob(*sides).sum() / tokens.sum())


def _require_below(loss: float, model: Generator, margin: float) -> None:
    guess = math.log(model.target_tokenizer.vocabulary_size)
    if not abs(loss) <= guess + margin:
        raise DivergenceError(
            f"training diverged: the loss is {loss:.3g} nats per token, and a uniform guess has "
            f"{guess:.3g}. Nothing was saved; lower the learning rate"
        )
