"""A discriminator's first steps, on samples that are drawn once, before the model changes."""

import math
import sys
import time
import warnings
from collections.abc import Sequence

import numpy as np

from tfseqgen import samplers
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Preferences
from tfseqgen.data.ratings import Choice
from tfseqgen.engine import workers
from tfseqgen.errors import InputWarning
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.samples import prompts_for
from tfseqgen.generation.scorers.discriminator import Discriminator
from tfseqgen.tokenizers.column import CutWarning

_BATCH_SIZE = 8
_EPOCHS = 2
_SAMPLED_AT_ONCE = 128
_TIME_TO_SAMPLE = 0.4  # At most, as a share of the warm-up's.


def warm_up_on_stored_samples(
    discriminator: Discriminator,
    model: Generator,
    examples: Examples,
    *,
    sampler: samplers.Random,
    to: str | None,
    learning_rate: float,
    steps: int,
    minutes: float | None,
    verbose: int | str,
) -> bool:
    """Draw a sample for some examples, and teach the discriminator to rank their targets first.

    Samples are cheaper in large batches than step by step, and the model's own pass is spared. The
    clock decides how many are drawn, so that a slow model still leaves time to learn from them.

    Returns:
        False if there was nothing to learn, since every sample was its target.
    """
    start, strategy = time.monotonic(), model.distribute_strategy
    seconds = math.inf if minutes is None else 60 * minutes

    def seconds_spent() -> float:
        return workers.highest(strategy, [time.monotonic() - start])[0]

    if verbose:
        print("Warming the discriminator up on the model's samples.", file=sys.stderr)
    count = steps * _BATCH_SIZE // _EPOCHS
    rows = np.random.default_rng(sampler.seed).permutation(len(examples))[:count]
    choices: list[Choice] = []
    for first in range(0, len(rows), _SAMPLED_AT_ONCE):
        part = examples.select(rows[first : first + _SAMPLED_AT_ONCE])
        prompts = prompts_for(part)
        with warnings.catch_warnings(action="ignore", category=InputWarning):  # They are no result.
            samples = model.generate(prompts, to=to, sampler=sampler, sentences=False)
        # A plain text has no prompt, which a `Choice` spells as a blank.
        choices += map(Choice, [x or "" for x in prompts], _real_texts(part), samples)
        if seconds_spent() > _TIME_TO_SAMPLE * seconds:
            break
    if not (choices := [x for x in choices if x.chosen != x.rejected]):
        return False

    # A twin learns, since an optimizer on the discriminator would be saved with the trainer.
    with strategy.scope():
        twin = type(discriminator).from_config(discriminator.get_config())
    twin.set_weights(discriminator.get_weights())
    twin.compile(learning_rate=learning_rate)
    left = max(seconds - seconds_spent(), (1 - _TIME_TO_SAMPLE) * seconds / 2)
    with warnings.catch_warnings(action="ignore", category=CutWarning):  # The trainer has said so.
        twin.fit(
            Preferences(choices),
            batch_size=_BATCH_SIZE,
            epochs=_EPOCHS,
            minutes=None if minutes is None else left / 60,
            verbose=verbose,
        )
    discriminator.set_weights(twin.get_weights())
    return True


def _real_texts(examples: Examples) -> Sequence[str]:
    if isinstance(examples, Preferences):
        return examples.chosen
    assert isinstance(examples, Pairs | PlainTexts)
    return examples.targets if isinstance(examples, Pairs) else examples.texts
