"""Each rater's answer to each question, in memory and in the study's files."""

import collections
import dataclasses
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from tfseqgen.data.ratings import Choice, Rating, Scored
from tfseqgen.ratings.log import Record, answer_records
from tfseqgen.ratings.questions import Question
from tfseqgen.ratings.web.study_files import StudyFiles

# A score or the place of the better reply, or one of the two verdicts that make no rating.
Verdict = int | Literal["tie", "skip"]


class Rater(NamedTuple):
    """A person. The `id` tells apart two who give one name."""

    id: str
    name: str


@dataclasses.dataclass
class Answer:
    """What one rater has said of one question: a verdict, edits, or both.

    Attributes:
        edits: rewritten replies, by the place of the one that each replaces.
        ratings: the answer's lines in the ratings file.
        notes: its lines in the `.study` file.
    """

    rater: Rater
    number: int
    verdict: Verdict | None = None
    edits: dict[int, str] = dataclasses.field(default_factory=dict)
    time: float = 0.0
    ratings: list[Record] = dataclasses.field(default_factory=list)
    notes: list[Record] = dataclasses.field(default_factory=list)

    @property
    def is_rated(self) -> bool:
        return self.verdict not in (None, "skip")


class Answers:
    """The answers of a study. A rater has one to each question, and a later one replaces it.

    Args:
        names: of the models.
    """

    def __init__(self, files: StudyFiles, names: Sequence[str]) -> None:
        self._files, self._names = files, names
        self._by_rater: dict[str, dict[int, Answer]] = collections.defaultdict(dict)
        with files.refusing_damage():
            for record in [*files.ratings.file.records, *files.own.records]:
                if record.get("study") == files.id:
                    self._read(record)

    def __iter__(self) -> Iterator[Answer]:
        for answers in self._by_rater.values():
            yield from answers.values()

    def get(self, rater: Rater, number: int) -> Answer:
        """Return a rater's answer to a question, which is empty if they have given none."""
        return self._by_rater.get(rater.id, {}).get(number) or Answer(rater, number)

    def given_by(self, rater_id: str) -> dict[int, Answer]:
        """Return a rater's answers that have a verdict, by their questions' numbers."""
        answers = self._by_rater.get(rater_id, {})
        return {number: answer for number, answer in answers.items() if answer.verdict is not None}

    def put(
        self, rater: Rater, number: int, verdict: Verdict | None, edits: Mapping[int, str]
    ) -> None:
        """Store an answer in place of any that the rater has given to this question."""
        answer, question = self.get(rater, number), self._files.questions[number]
        if (verdict, edits) == (answer.verdict, answer.edits):
            return
        now = time.time()
        marks = {"study": self._files.id, "question": number}
        marks |= {"rater": rater.name, "rater_id": rater.id, "time": now}
        records = answer_records(
            question.prompt, question.replies, _rating(question, verdict), edits
        )
        if isinstance(verdict, int) and len(self._names) == 2:
            records[0]["chosen_model"] = self._names[question.models[verdict]]
        self._by_rater[rater.id][number] = answer
        # In this order, a crash or a full disk never leaves two verdicts, and loses no edit.
        if answer.notes:
            self._files.own.replace(answer.notes, [])
            answer.notes, answer.verdict = [], None
        answer.ratings = self._files.ratings.replace(answer.ratings, [x | marks for x in records])
        answer.rater, answer.edits, answer.time, answer.verdict = rater, dict(edits), now, None
        if isinstance(verdict, str):
            self._files.own.append(note := {verdict: True, **marks})
            answer.notes = [note]
        answer.verdict = verdict

    def _read(self, record: Record) -> None:
        rater, number = Rater(record["rater_id"], record["rater"]), record["question"]
        replies = self._files.questions[number].replies
        answer = self._by_rater[rater.id].setdefault(number, Answer(rater, number))
        answer.time = max(answer.time, record["time"])
        if record.get("tie") or record.get("skip"):
            answer.verdict = "tie" if record.get("tie") else "skip"
            answer.notes.append(record)
            return
        answer.ratings.append(record)
        if record.get("is_edit"):
            answer.edits[_place(record["rejected"], replies)] = record["chosen"]
            return
        answer.verdict = record["score"] if "score" in record else _place_of_chosen(record, replies)
        if "edit" in record:
            answer.edits[_place(record["edit_of"], replies)] = record["edit"]


def _place(reply: str, replies: list[str]) -> int:
    return int(len(replies) == 2 and reply == replies[1])


def _place_of_chosen(record: Record, replies: list[str]) -> int:
    # Someone may have mended one of the two in the file.
    return int(record["chosen"] == replies[1] or record["rejected"] == replies[0])


def _rating(question: Question, verdict: Verdict | None) -> Rating | None:
    if verdict is None or isinstance(verdict, str):
        return None
    if len(question.replies) == 1:
        return Scored(question.prompt, question.replies[0], verdict)
    return Choice(question.prompt, question.replies[verdict], question.replies[1 - verdict])
