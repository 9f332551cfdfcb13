"""Who is asked what, and what they have answered. All that matters is in two files."""

import threading
import time
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfseqgen.data.ratings import FORMAT_VERSION
from tfseqgen.errors import InputError
from tfseqgen.ratings.log import RatingLog, Record, RecordFile
from tfseqgen.ratings.questions import Question, QuestionMaker
from tfseqgen.ratings.web.summary import Summary, summarize
from tfseqgen.storage import check_version

STUDY_FORMAT_VERSION = 1
_SHARED_EVERY = 5  # Every rater gets these questions, so that their agreement can be measured.
_LONGEST_NAME = 60


class Study:
    """The questions and answers of one study, shared by all its raters.

    Scores and choices go to the ratings file, where every line must be a rating.

    The questions, ties and skips go to a file beside it, with `.study` after its name.

    Args:
        names: of the models, by which a later run knows the study.
        scale: None for pairs.
    """

    def __init__(
        self, maker: QuestionMaker, names: Sequence[str], path: Path, scale: Sequence[int] | None
    ) -> None:
        self._maker, self._names, self._scale = maker, list(names), scale and list(scale)
        self._ratings = RatingLog(path, scale).file
        self._own = RecordFile(path.with_name(f"{path.name}.study"))
        self._id = self._open_own_file()
        stored = (record["asked"] for record in self._own.records if "asked" in record)
        self._questions = [Question(**record) for record in stored]
        if [asked.prompt for asked in self._questions] != maker.prompts[: len(self._questions)]:
            raise InputError(f"{path}: was begun on other prompts; give those, or another file")
        self._shown: dict[str, int] = {}
        self._lock = threading.Lock()

    def state(self, rater: str) -> dict[str, Any]:
        """Return what the rater's page shows next. It hides the models until they have finished."""
        rater = _checked_name(rater)
        with self._lock:
            answers = self._answers()
            question = self._next_question(rater, answers)
            done = {answer["question"] for answer in answers if not answer.get("skip")}
            moot = sum(asked.is_moot for asked in self._questions)
            state = {
                "scale": self._scale,
                "yours": sum(answer["rater"] == rater for answer in answers),
                "done": len(done) + moot,
                "total": len(self._maker.prompts),
            }
            if question is None:
                return {**state, "summary": str(self._summary())}
            shown = {name: getattr(question, name) for name in ("number", "prompt", "replies")}
            return {**state, "question": shown}

    def answer(self, rater: str, number: Any, verdict: Any, edit: Any = None) -> None:
        """Record an answer. A rater's second answer to a question is ignored, as a double click.

        Args:
            verdict: "skip", a score or, for pairs, "tie" or the place of the better reply.
        """
        rater = _checked_name(rater)
        with self._lock:
            if type(number) is not int or not 0 <= number < len(self._questions):
                raise InputError("that question has not been asked")
            if any((x["rater"], x["question"]) == (rater, number) for x in self._answers()):
                return
            fields = self._fields(self._questions[number], verdict)
            if edit is not None:
                fields["edit"] = _checked_text(edit, "an edit")
            record = {**fields, "study": self._id, "question": number, "rater": rater}
            record |= {"time": time.time(), "format_version": FORMAT_VERSION}
            self._file_of(record).append(record)

    def undo(self, rater: str, count: Any) -> None:
        """Undo the rater's last answer if they have given `count`, so a double click undoes one."""
        rater = _checked_name(rater)
        with self._lock:
            theirs = [answer for answer in self._answers() if answer["rater"] == rater]
            if theirs and len(theirs) == count:
                last = max(theirs, key=lambda answer: answer["time"])
                self._file_of(last).remove(last)
                self._shown[rater] = last["question"]

    def summary(self) -> Summary:
        with self._lock:
            return self._summary()

    def _summary(self) -> Summary:
        return summarize(self._questions, self._answers(), self._names)

    def _open_own_file(self) -> str:
        kind = {"models": self._names, "scale": self._scale}
        if not self._own.records:
            new_id = f"{time.time_ns():x}"
            self._own.append({"format_version": STUDY_FORMAT_VERSION, "id": new_id, **kind})
        header = self._own.records[0]
        if not isinstance(header, dict) or not header.keys() >= {"format_version", "id", *kind}:
            raise InputError(f"{self._own.path}: is not the file of a study")
        check_version(
            f"{self._own.path}: the study", header["format_version"], STUDY_FORMAT_VERSION
        )
        for name, value in kind.items():
            if header[name] != value:
                raise InputError(
                    f"{self._ratings.path}: was begun with the {name} "
                    f"{header[name] or 'of pairs'}; give the same, or another file"
                )
        return header["id"]

    def _answers(self) -> list[Record]:
        records = self._ratings.records + self._own.records
        return [answer for answer in records if answer.get("study") == self._id]

    def _file_of(self, answer: Record) -> RecordFile:
        return self._own if answer.keys() & {"skip", "tie"} else self._ratings

    def _next_question(self, rater: str, answers: list[Record]) -> Question | None:
        theirs = {answer["question"] for answer in answers if answer["rater"] == rater}
        if rater in self._shown and self._shown[rater] not in theirs:
            return self._questions[self._shown[rater]]
        rated = {answer["question"] for answer in answers if not answer.get("skip")}
        open_elsewhere = None
        for number in range(len(self._maker.prompts)):
            if number == len(self._questions):
                self._ask_more()
            is_shared = number % _SHARED_EVERY == 0
            if number in theirs or self._questions[number].is_moot:
                continue
            if is_shared or not (number in rated or number in self._shown.values()):
                break
            if open_elsewhere is None and number not in rated:  # That tab may have been closed.
                open_elsewhere = number
        else:
            if open_elsewhere is None:
                return None
            number = open_elsewhere
        self._shown[rater] = number
        return self._questions[number]

    def _ask_more(self) -> None:
        questions = self._maker.questions(len(self._questions))
        self._own.append(*({"asked": question._asdict()} for question in questions))
        self._questions += questions

    def _fields(self, question: Question, verdict: Any) -> Record:
        if verdict == "skip" or (verdict == "tie" and self._scale is None):
            return {verdict: True}
        low, high = self._scale or (0, 1)
        if type(verdict) is not int or not low <= verdict <= high:
            raise InputError(f"{verdict!r:.20} is not an answer to this question")
        fields: Record = {"prompt": question.prompt}
        if self._scale:
            return {
                **fields,
                "completion": question.replies[0],
                "score": verdict,
                "scale": [low, high],
            }
        fields.update(chosen=question.replies[verdict], rejected=question.replies[1 - verdict])
        if len(self._names) == 2:
            fields["chosen_model"] = self._names[question.models[verdict]]
        return fields


def _checked_name(name: Any) -> str:
    name = " ".join(unicodedata.normalize("NFC", _checked_text(name, "a name")).casefold().split())
    if not 0 < len(name) <= _LONGEST_NAME:
        raise InputError(f"give a name of 1 to {_LONGEST_NAME} characters")
    return name


def _checked_text(text: Any, role: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"{role} must be text")
    return text.encode(errors="replace").decode()
