"""Who is asked what, and what each rater's page shows."""

import collections
import threading
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfseqgen.data.shown_turns import turns_of
from tfseqgen.errors import InputError
from tfseqgen.ratings.log import with_edit
from tfseqgen.ratings.questions import Question, QuestionMaker
from tfseqgen.ratings.web.answers import Answers, Rater, Verdict
from tfseqgen.ratings.web.study_files import StudyFiles
from tfseqgen.ratings.web.summary import Summary, summarize
from tfseqgen.ratings.writer import QuestionWriter

_SHARED_EVERY = 5  # Every rater gets these questions, so that their agreement can be measured.
_LONGEST_NAME = 60


class WritingFailed(Exception):
    """A model could not write the next replies. Its own error is the cause."""


class Study:
    """The questions and answers of one study, shared by all its raters. Close it at the end.

    The replies are written in the background, and no rater's call holds up another's for them.

    Args:
        names: of the models.
        scale: None for pairs.
    """

    def __init__(
        self, maker: QuestionMaker, names: Sequence[str], path: Path, scale: Sequence[int] | None
    ) -> None:
        self._names, self._scale = list(names), scale and list(scale)
        self._total = len(maker.prompts)
        self.files = StudyFiles(maker, names, path, scale)
        self._questions = self.files.questions
        self._answers = Answers(self.files, names)
        # What each rater has been shown, the latest last. It is theirs until they answer it.
        self._shown: dict[str, list[int]] = collections.defaultdict(list)
        self._raters = {answer.rater.id: answer.rater for answer in self._answers}
        with self.files.refusing_damage():
            for record in self.files.own.records:
                if "shown" in record:
                    self._shown[record["rater_id"]].append(self._questions[record["shown"]].number)
                    self._raters[record["rater_id"]] = Rater(record["rater_id"], record["rater"])
        self._lock = threading.Lock()
        self._writer = QuestionWriter(maker, len(self._questions))

    def begin(self) -> None:
        """Wait for a new study's first question, so that a model's error comes before any rater."""
        if not self._questions:
            self._writer.wait()
            self.files.add_questions(self._writer.take())

    def close(self) -> None:
        self._writer.close()

    def namesakes(self, name: str) -> list[dict[str, Any]]:
        """Return the raters so far who have this name, in any letter case."""
        with self._lock:
            return [
                {**rater._asdict(), "answers": len(self._answers.given_by(rater.id))}
                for rater in self._raters.values()
                if _folded(rater.name) == _folded(name)
            ]

    def state(self, rater: Rater, patience: float | None = 0) -> dict[str, Any]:
        """Return what the rater's page shows next. It never tells the models apart.

        Args:
            patience: the seconds to wait for a question that is still being written.
        """
        if (state := self._state(rater))["waiting"] and self._writer.wait(patience):
            return self._state(rater)
        return state

    def answer(self, rater: Rater, number: Any, verdict: Any, edits: Any = None) -> None:
        """Record an answer, in place of any that the rater has given to this question.

        Args:
            verdict: "skip", a score or, for pairs, "tie" or the place of the better reply.
            edits: for each reply, the rater's version of it, or None to leave that as it is.
        """
        with self._lock:
            question = self._question(number)
            edits = self._edits(rater, question, edits)
            self._answers.put(rater, number, self._checked_verdict(verdict), edits)

    def edit(self, rater: Rater, number: Any, edits: Any) -> None:
        """Record a rater's versions of the replies, and leave any verdict as it is."""
        with self._lock:
            edits = self._edits(rater, self._question(number), edits)
            self._answers.put(rater, number, self._answers.get(rater, number).verdict, edits)

    def undo(self, rater: Rater, number: Any) -> None:
        """Take back a rater's verdict on a question, keep their edits, and ask it again."""
        with self._lock:
            answer = self._answers.get(rater, self._question(number).number)
            if answer.verdict is not None:
                self._show(rater, number)
                self._answers.put(rater, number, None, answer.edits)

    def summary(self) -> Summary:
        with self._lock:
            return summarize(self._questions, list(self._answers), self._names)

    def _state(self, rater: Rater) -> dict[str, Any]:
        with self._lock:
            theirs = self._answers.given_by(rater.id)
            rated = {answer.number for answer in self._answers if answer.is_rated}
            question = self._next_question(rater, rated)
            equal = sum(asked.is_moot for asked in self._questions)
            state: dict[str, Any] = {
                "scale": self._scale,
                "yours": len(theirs),
                "last": max(theirs, key=lambda number: theirs[number].time, default=None),
                "done": len(rated) + equal,
                "equal": equal,
                "total": self._total,
                "waiting": question is None and len(self._questions) < self._total,
            }
            if question is not None:
                edits = self._answers.get(rater, question.number).edits
                state["question"] = {
                    "number": question.number,
                    "turns": [turn._asdict() for turn in turns_of(question.prompt)],
                    "replies": question.replies,
                    "edits": [edits.get(place) for place in range(len(question.replies))],
                }
            return state

    def _next_question(self, rater: Rater, rated: set[int]) -> Question | None:
        if held := self._held_by(rater.id):
            return self._questions[held[-1]]
        theirs = self._answers.given_by(rater.id)
        taken = rated.union(*map(self._held_by, self._shown))
        askable = [question.number for question in self._questions if not question.is_moot]
        shared = set(askable[::_SHARED_EVERY])
        unanswered = [number for number in askable if number not in theirs]
        number = next((x for x in unanswered if x in shared or x not in taken), None)
        if number is None:
            number = self._take_new_question()
        if number is None and len(self._questions) == self._total:
            # Someone else has these open, but that tab may have been closed.
            number = next((x for x in unanswered if x not in rated), None)
        if number is None:
            return None
        self._show(rater, number)
        return self._questions[number]

    def _take_new_question(self) -> int | None:
        try:
            questions = self._writer.take()
        except Exception as error:
            raise WritingFailed(f"from prompt {len(self._questions) + 1} on") from error
        if questions:
            self.files.add_questions(questions)
        return next((question.number for question in questions if not question.is_moot), None)

    def _held_by(self, rater_id: str) -> list[int]:
        answered = self._answers.given_by(rater_id)
        return [number for number in self._shown.get(rater_id, []) if number not in answered]

    def _show(self, rater: Rater, number: int) -> None:
        self.files.own.append({"shown": number, "rater": rater.name, "rater_id": rater.id})
        self._shown[rater.id].append(number)
        self._raters[rater.id] = rater

    def _question(self, number: Any) -> Question:
        is_known = type(number) is int and 0 <= number < len(self._questions)
        if not is_known or self._questions[number].is_moot:
            raise InputError("that question has not been asked")
        return self._questions[number]

    def _checked_verdict(self, verdict: Any) -> Verdict:
        low, high = self._scale or (0, 1)
        is_number = type(verdict) is int and low <= verdict <= high
        if not (is_number or verdict == "skip" or (verdict == "tie" and self._scale is None)):
            raise InputError(f"{verdict!r:.20} is not an answer to this question")
        return verdict

    def _edits(self, rater: Rater, question: Question, texts: Any) -> dict[int, str]:
        """Return a rater's edits of a question's replies, once these texts are taken in."""
        edits = self._answers.get(rater, question.number).edits
        if texts is None:
            return edits
        if not isinstance(texts, list) or len(texts) != len(question.replies):
            raise InputError("edits must have one item for each reply")
        for place, text in enumerate(texts):
            if text is not None:
                edits = with_edit(edits, question.replies, place, _checked_text(text, "an edit"))
        return edits


def as_rater(name: Any, rater_id: Any = None) -> Rater:
    """Check who a request is from. One with no id is known by its name."""
    name = _checked_text(name, "a name").strip()
    if not 0 < len(name) <= _LONGEST_NAME:
        raise InputError(f"give a name of 1 to {_LONGEST_NAME} characters")
    return Rater(name if rater_id is None else _checked_text(rater_id, "a rater's id"), name)


def _folded(name: str) -> list[str]:
    return unicodedata.normalize("NFC", name).casefold().split()


def _checked_text(text: Any, role: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"{role} must be text")
    return text.encode(errors="replace").decode()
