"""Questions to a person, on standard error, and their answers, from standard input."""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfseqgen.data.display import harmless
from tfseqgen.data.ratings import Choice, Rating, Scored, as_score
from tfseqgen.errors import InputError
from tfseqgen.ratings.log import RatingLog

_COMMANDS = ("skip", "undo", "quit")


class Question(NamedTuple):
    """One reply to score, or two to choose between."""

    heading: str
    prompt: str
    replies: tuple[str, ...]


class Interview:
    """Puts questions one at a time, with skip, undo and quit, and logs each answer at once."""

    def __init__(self, scale: Sequence[float], log: RatingLog | None) -> None:
        if len(scale) != 2 or not -math.inf < scale[0] < scale[1] < math.inf:
            raise InputError(f"scale must be the lowest score and then the highest, not {scale}")
        self.low, self.high = scale
        self.log = log
        self.has_quit = False

    def run(self, questions: Iterator[Question]) -> list[Rating | None]:
        """Ask until the person quits, and return each answer: a rating, or None for a skip."""
        asked: list[Question] = []
        answers: list[Rating | None] = []
        self.has_quit = False
        while True:
            if len(answers) == len(asked):
                if (question := next(questions, None)) is None:
                    return answers
                asked.append(question)
            match self._ask(asked[len(answers)]):
                case "quit":
                    self.has_quit = True
                    return answers
                case "undo" if not answers:
                    _say("There is nothing to undo.")
                case "undo":
                    if answers.pop() is not None and self.log is not None:
                        self.log.undo()
                case Scored() | Choice() as rating:
                    if self.log is not None:
                        self.log.append(rating)
                    answers.append(rating)
                case _:
                    answers.append(None)

    def _ask(self, question: Question) -> Rating | str:
        is_pair = len(question.replies) == 2
        _say(f"\n{question.heading}")
        if question.prompt:
            _say(f"  prompt: {harmless(question.prompt)}")
        for number, reply in enumerate(question.replies, 1):
            _say(f"  {number if is_pair else 'reply':>6}: {harmless(reply) or '(empty)'}")
        wanted = (
            "1 or 2 for the better" if is_pair else f"a score from {self.low:g} to {self.high:g}"
        )
        while True:
            _say(f"Type {wanted}, or s(kip), u(ndo), q(uit): ", end="")
            line = sys.stdin.readline()
            typed = line.strip().lower() if line else "quit"
            for command in _COMMANDS:
                if typed in (command, command[0]):
                    return command
            if rating := self._rating(question, typed):
                return rating
            _say("That is none of these.")

    def _rating(self, question: Question, typed: str) -> Rating | None:
        prompt, replies = question.prompt, question.replies
        if len(replies) == 2:
            first, second = replies
            choices = {"1": Choice(prompt, first, second), "2": Choice(prompt, second, first)}
            return choices.get(typed)
        try:
            score = as_score(typed, "")
        except InputError:
            return None
        return Scored(prompt, replies[0], score) if self.low <= score <= self.high else None


def _say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)
