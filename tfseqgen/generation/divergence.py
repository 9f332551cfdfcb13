"""Telling a run that has diverged, so that it replaces no model."""

import math

from tfseqgen.errors import DivergenceError

# In nats per token, past the loss of a uniform guess.
_MARGIN_IF_NEW = 1.0
_MARGIN_IF_TRAINED = 20.0  # It may well be sure of other texts than these.


def check_loss(loss: float, vocabulary_size: int, *, was_trained: bool) -> None:
    """Raise `DivergenceError` if a loss, in nats per token, is far worse than a uniform guess's."""
    guess = math.log(vocabulary_size)
    if not abs(loss) <= guess + (_MARGIN_IF_TRAINED if was_trained else _MARGIN_IF_NEW):
        raise DivergenceError(
            f"training diverged: the loss is {loss:.3g} nats per token, and a uniform guess has "
            f"{guess:.3g}. Nothing was saved; lower the learning rate"
        )
