"""A person rates a model's replies to a list of prompts."""

import bisect
import collections
import itertools
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from tfseqgen import samplers
from tfseqgen.data.ratings import Rating
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.engine.options import DEFAULT_SEED
from tfseqgen.errors import InputError, InputWarning, require_count
from tfseqgen.ratings.log import RatingLog
from tfseqgen.ratings.options import SCALE
from tfseqgen.ratings.terminal import Interview, Question
from tfseqgen.samplers.options import TEMPERATURE
from tfseqgen.storage import PathLike

PROMPTS_AT_ONCE = 16
_DRAWS_FOR_A_PAIR = 8


def rate(
    model: Any,
    prompts: Texts,
    path: PathLike,
    *,
    pairs: bool = False,
    scale: Sequence[float] = SCALE,
    temperature: float = TEMPERATURE,
    seed: int = DEFAULT_SEED,
) -> list[Rating]:
    """Ask in the terminal for a rating of the model's reply to each prompt. Returns all in `path`.

    Each answer is appended to that JSON Lines file at once. If it holds ratings already, the
    questions go on after the last prompt that was rated.

    Args:
        model: a `Seq2Seq` or a `LanguageModel`.
        pairs: ask which of two different replies is better, and not for a score.
        scale: the lowest and the highest score.
    """
    prompts = as_texts(prompts, "prompts")
    if not prompts:
        raise InputError("there are no prompts to rate replies to")
    require_count("seed", seed, minimum=0)
    samplers.Random(temperature=temperature)
    interview = Interview(scale, None)
    interview.log = log = RatingLog(path, None if pairs else scale)
    alike = []

    def questions(first: int) -> Iterator[Question]:
        for start in range(first, len(prompts), PROMPTS_AT_ONCE):
            batch = prompts[start : start + PROMPTS_AT_ONCE]
            # A prompt that comes again, in this run or the next, gets another reply.
            sampler = samplers.Random(temperature=temperature, seed=seed * 2**31 + start)
            drawn = draw_replies(model, batch, sampler, pairs=pairs)
            for number, (prompt, replies) in enumerate(zip(batch, drawn, strict=True), start + 1):
                if pairs and len(replies) < 2:
                    alike.append(prompt)
                else:
                    yield Question(f"Prompt {number} of {len(prompts)}", prompt, replies)

    if (first := _first_unrated(prompts, log.ratings)) == len(prompts):
        print("The last prompt is rated already, so there is nothing to ask.", file=sys.stderr)
    interview.run(questions(first))
    if alike:
        message = f"{len(alike)} prompts got the same reply every time: raise the temperature"
        warnings.warn(message, InputWarning, stacklevel=2)
    return log.ratings


def draw_replies(
    model: Any, prompts: list[str], sampler: samplers.Sampler, *, pairs: bool
) -> list[tuple[str, ...]]:
    """Draw one reply to each prompt or, with `pairs`, two that differ if the model writes such."""
    draws = _DRAWS_FOR_A_PAIR if pairs else 1
    outputs = iter(model.generate([x for x in prompts for _ in range(draws)], sampler=sampler))
    return [tuple(dict.fromkeys(itertools.islice(outputs, draws)))[:2] for _ in prompts]


def _first_unrated(prompts: list[str], ratings: list[Rating]) -> int:
    """Return the index of the prompt after the last rated one. Other lists' ratings are skipped."""
    places = collections.defaultdict(list)
    for place, prompt in enumerate(prompts):
        places[prompt].append(place)
    position = 0
    for rating in ratings:
        own = places[rating.prompt]
        if (index := bisect.bisect_left(own, position)) < len(own):
            position = own[index] + 1
    return position
