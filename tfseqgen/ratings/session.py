"""A person rates a model's replies to a list of prompts."""

import bisect
import collections
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from tfseqgen.data.ratings import Rating, prompts_of
from tfseqgen.data.texts import Texts
from tfseqgen.engine.options import DEFAULT_SEED
from tfseqgen.errors import InputWarning
from tfseqgen.ratings.log import RatingLog
from tfseqgen.ratings.options import SCALE
from tfseqgen.ratings.questions import QuestionMaker
from tfseqgen.ratings.terminal import Interview, Question
from tfseqgen.samplers.options import TEMPERATURE
from tfseqgen.storage import PathLike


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
    maker = QuestionMaker([model], prompts, pairs, temperature, seed)
    count = len(maker.prompts)
    interview = Interview(scale, None)
    interview.log = log = RatingLog(path, None if pairs else scale)
    alike = []

    def questions(number: int) -> Iterator[Question]:
        while number < count:
            for question in maker.questions(number):
                number += 1
                if question.is_moot:
                    alike.append(question)
                else:
                    heading = f"Prompt {number} of {count}"
                    yield Question(heading, question.prompt, tuple(question.replies))

    if (first := _first_unrated(maker.prompts, log.ratings)) == count:
        print("The last prompt is rated already, so there is nothing to ask.", file=sys.stderr)
    interview.run(questions(first))
    if alike:
        message = f"{len(alike)} prompts got the same reply every time: raise the temperature"
        warnings.warn(message, InputWarning, stacklevel=2)
    return log.ratings


def _first_unrated(prompts: list[str], ratings: list[Rating]) -> int:
    """Return the index of the prompt after the last rated one. Other lists' ratings are skipped."""
    places = collections.defaultdict(list)
    for place, prompt in enumerate(prompts):
        places[prompt].append(place)
    position = 0
    for rated in prompts_of(ratings):
        own = places[rated]
        if (index := bisect.bisect_left(own, position)) < len(own):
            position = own[index] + 1
    return position
