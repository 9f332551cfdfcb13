"""A person rates a model's replies to a list of prompts."""

import bisect
import collections
import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tfseqgen.data.prompts import as_prompt, pack
from tfseqgen.data.ratings import Rating, as_rating
from tfseqgen.data.texts import Texts
from tfseqgen.engine.options import DEFAULT_SEED
from tfseqgen.errors import InputWarning
from tfseqgen.ratings.log import RatingLog, Record, sole_writer
from tfseqgen.ratings.options import SCALE
from tfseqgen.ratings.questions import QuestionMaker
from tfseqgen.ratings.terminal import Interview, Question, say
from tfseqgen.ratings.writer import QuestionWriter
from tfseqgen.samplers.options import TEMPERATURE
from tfseqgen.storage import PathLike

_SECONDS_UNNOTICED = 0.5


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
    questions go on after the last prompt that was rated. A rewritten reply counts as a `Choice`.

    A pair takes up to eight draws to find two different replies. A file whose scores are on another
    scale is refused.

    Args:
        model: a `Seq2Seq` or a `LanguageModel`.
        prompts: each is a text or a list of messages.
        pairs: ask which of two different replies is better, and not for a score.
        scale: the lowest and the highest score.
    """
    maker = QuestionMaker([model], prompts, pairs, temperature, seed)
    count = len(maker.prompts)
    interview = Interview(scale, None)
    alike: list[int] = []

    def questions(number: int) -> Iterator[Question]:
        while number < count:
            if not writer.wait(_SECONDS_UNNOTICED):
                say("\nThe model is writing...")
                writer.wait()
            for question in writer.take():
                number += 1
                if question.is_moot:
                    alike.append(number)
                else:
                    show_warnings()
                    heading = f"Prompt {number} of {count}"
                    yield Question(heading, question.prompt, tuple(question.replies))

    with sole_writer(path):
        interview.log = log = RatingLog(path, None if pairs else scale)
        if (first := _first_unrated(maker.prompts, log.file.records)) == count:
            say("The last prompt is rated already, so there is nothing to ask.")
        with (
            _holding_warnings() as show_warnings,
            contextlib.closing(QuestionWriter(maker, first)) as writer,
        ):
            interview.run(questions(first))
    if alike:
        message = f"{len(alike)} prompts got the same reply every time: raise the temperature"
        warnings.warn(message, InputWarning, stacklevel=2)
    return log.ratings


@contextlib.contextmanager
def _holding_warnings() -> Iterator[Callable[[], None]]:
    """Hold warnings back from what is being typed, and yield a function that shows them."""
    show, held = warnings.showwarning, collections.deque[tuple]()

    def show_held() -> None:
        while held:
            show(*held.popleft())

    with warnings.catch_warnings():
        warnings.showwarning = lambda *warning: held.append(warning)
        try:
            yield show_held
        finally:
            show_held()


def _first_unrated(prompts: list[str], records: list[Record]) -> int:
    """Return the index of the prompt after the last rated one. Other lists' ratings are skipped."""
    places = collections.defaultdict(list)
    for place, prompt in enumerate(prompts):
        places[pack(prompt)].append(place)
    position = 0
    for record in records:
        if record.get("is_edit"):
            continue
        own = places[pack(as_prompt(as_rating(record, "a rating").prompt))]
        if (index := bisect.bisect_left(own, position)) < len(own):
            position = own[index] + 1
    return position
