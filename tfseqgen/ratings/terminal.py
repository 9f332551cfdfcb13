"""Questions to a person, on standard error, and their answers, from standard input."""

import dataclasses
import math
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tfseqgen.data.display import harmless, harmless_lines
from tfseqgen.data.prompts import as_given
from tfseqgen.data.ratings import Choice, Rating, Scored, as_score
from tfseqgen.data.shown_turns import turns_of
from tfseqgen.errors import InputError
from tfseqgen.ratings.log import RatingLog, Record, answer_records, with_edit

_COMMANDS = ("skip", "undo", "quit")
_LABEL_WIDTH = 11
_NARROWEST_TEXT = 20


class Question(NamedTuple):
    """One reply to score, or two to choose between."""

    heading: str
    prompt: str
    replies: tuple[str, ...]


@dataclasses.dataclass
class _Asked:
    """A question, with the person's edits and the lines that the file holds for it."""

    question: Question
    edits: dict[int, str] = dataclasses.field(default_factory=dict)
    records: list[Record] = dataclasses.field(default_factory=list)


class Interview:
    """Puts questions one at a time, with edit, skip, undo and quit, and logs each answer at once.

    With no log there is nowhere to keep an edit, so it takes none.
    """

    def __init__(self, scale: Sequence[float], log: RatingLog | None) -> None:
        if len(scale) != 2 or not -math.inf < scale[0] < scale[1] < math.inf:
            raise InputError(f"scale must be the lowest score and then the highest, not {scale}")
        self.low, self.high = scale
        self.log = log
        self.has_quit = False

    def run(self, questions: Iterator[Question]) -> list[Rating | None]:
        """Ask until the person quits, and return each answer: a rating, or None for a skip."""
        asked: list[_Asked] = []
        answers: list[Rating | None] = []
        self.has_quit = False
        while True:
            if len(answers) == len(asked):
                if (question := next(questions, None)) is None:
                    return answers
                asked.append(_Asked(question))
            current = asked[len(answers)]
            match self._ask(current):
                case "quit":
                    self.has_quit = True
                    return answers
                case "undo" if not answers:
                    say("There is nothing to undo.")
                case "undo":
                    if answers.pop() is not None:
                        self._store(asked[len(answers)], None)
                case Scored() | Choice() as rating:
                    self._store(current, rating)
                    answers.append(rating)
                case _:
                    answers.append(None)

    def _store(self, asked: _Asked, rating: Rating | None) -> None:
        if self.log is not None:
            _, prompt, replies = asked.question
            records = answer_records(prompt, replies, rating, asked.edits)
            asked.records = self.log.replace(asked.records, records)

    def _ask(self, asked: _Asked) -> Rating | str:
        question = asked.question
        _show(asked)
        if len(question.replies) == 2:
            wanted, edit_keys = "1 or 2 for the better, or ", "e1 or e2 to edit, "
            places = {"e1": 0, "edit1": 0, "e2": 1, "edit2": 1}
        else:
            wanted, edit_keys = f"a score from {self.low:g} to {self.high:g}, or ", "e(dit), "
            places = {"e": 0, "edit": 0}
        if self.log is None:
            edit_keys, places = "", {}
        while True:
            say(f"Type {wanted}{edit_keys}s(kip), u(ndo), q(uit): ", end="")
            line = sys.stdin.readline()
            typed = line.strip().lower() if line else "quit"
            for command in _COMMANDS:
                if typed in (command, command[0]):
                    return command
            if rating := self._rating(question, typed):
                return rating
            if (place := places.get(typed.replace(" ", ""))) is None:
                say("That is none of these.")
            else:
                self._edit(asked, place)

    def _edit(self, asked: _Asked, place: int) -> None:
        replies = asked.question.replies
        if (text := _rewritten(asked.edits.get(place, replies[place]))) is not None:
            asked.edits = with_edit(asked.edits, replies, place, text)
            self._store(asked, None)
            _show(asked)
            if place in asked.edits:
                say("Your edit is saved. Now rate what the model wrote, or skip.")

    def _rating(self, question: Question, typed: str) -> Rating | None:
        prompt, replies = as_given(question.prompt), question.replies
        if len(replies) == 2:
            first, second = replies
            choices = {"1": Choice(prompt, first, second), "2": Choice(prompt, second, first)}
            return choices.get(typed)
        try:
            score = as_score(typed, "")
        except InputError:
            return None
        return Scored(prompt, replies[0], score) if self.low <= score <= self.high else None


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def _show(asked: _Asked) -> None:
    heading, prompt, replies = asked.question
    parts = [(turn.label, turn.text) for turn in turns_of(prompt)]
    for place, reply in enumerate(replies):
        parts.append((f"reply {place + 1}" if len(replies) == 2 else "reply", reply))
        if place in asked.edits:
            parts.append(("your edit", asked.edits[place]))
    blocks = [_labelled(label, text) for label, text in parts]
    gap = "\n\n" if any("\n" in block for block in blocks) else "\n"
    say(f"\n{heading}\n{gap.join(blocks)}", end=gap)


def _labelled(label: str, text: str) -> str:
    """Set a text beside its label. A bar marks the later lines, so none can pass for a label."""
    lines = harmless_lines(text or "(empty)")
    if sys.stderr.isatty():
        width = max(shutil.get_terminal_size().columns - _LABEL_WIDTH - 2, _NARROWEST_TEXT)
        lines = [part for line in lines for part in textwrap.wrap(line, width) or [""]]
    return f"{harmless(label):>{_LABEL_WIDTH}}: " + f"\n{'':{_LABEL_WIDTH}}| ".join(lines)


def _rewritten(reply: str) -> str | None:
    """Return what the person writes in place of a reply, or None to leave it as it is."""
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if editor and sys.stdin.isatty():
        return _from_editor(editor, reply)
    say("Type a better reply, and end it with a line that holds only a full stop.")
    say("An empty reply discards your edit.")
    lines = []
    while (line := sys.stdin.readline()) and line.strip() != ".":
        lines.append(line.rstrip("\r\n"))
    if not (line or lines):  # The input has ended.
        return None
    return "\n".join(lines).encode(errors="replace").decode()


def _from_editor(editor: str, reply: str) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "reply.txt")
        file.write_text(f"{reply}\n", encoding="utf-8")
        try:
            subprocess.run([*shlex.split(editor, posix=os.name == "posix"), file], check=True)
            return file.read_text(encoding="utf-8-sig").removesuffix("\n")
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            say(f"The editor failed, so nothing is changed: {error}")
            return None
