"""Files that grow a record at a time, and lose nothing in a crash."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from tfseqgen import storage
from tfseqgen.data.ratings import FORMAT_VERSION, Choice, Rating, as_rating, as_ratings, as_record
from tfseqgen.errors import InputError
from tfseqgen.ratings.reading import json_records, without_cut_line
from tfseqgen.storage import PathLike

Record = dict[str, Any]


class RecordFile:
    """A JSON Lines file, each of whose records is on the disk when `append` returns.

    Opening it removes a last line that a crash cut short.

    Args:
        check: is given each stored record and its place, before the file is changed.
    """

    def __init__(self, path: Path, check: Callable[[Any, str], None] | None = None) -> None:
        storage.check_writable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
        self.records: list[Record] = []
        try:
            with path.open("a+b") as stream:
                stream.seek(0)
                whole = without_cut_line(stream.read(), path)
                for place, record in json_records(whole, path):
                    if check is not None:
                        check(record, place)
                    self.records.append(record)
                stream.truncate(len(whole))
                if whole and not whole.endswith(b"\n"):
                    stream.write(b"\n")
        except OSError as error:
            raise InputError(f"{path}: cannot write: {error.strerror}") from error

    def append(self, *records: Record) -> None:
        lines = _as_lines(records)
        try:
            with self.path.open("ab", buffering=0) as stream:
                size = stream.tell()
                if stream.write(lines) < len(lines):  # Half a line would spoil the next.
                    stream.truncate(size)
                    raise InputError(f"{self.path}: cannot write: the disk is full")
                os.fsync(stream.fileno())
        except OSError as error:
            raise InputError(f"{self.path}: cannot write: {error.strerror}") from error
        self.records += records

    def remove_last(self) -> None:
        """Cut the last appended record off the file, which must still end with it."""
        line = _as_lines(self.records[-1:])
        with self.path.open("r+b") as stream:
            start = stream.seek(max(stream.seek(0, os.SEEK_END) - len(line), 0))
            if stream.read() != line:
                raise InputError(f"{self.path}: another program has changed it, so undo cannot")
            stream.truncate(start)
        self.records.pop()

    def replace(self, old: Sequence[Record], new: Sequence[Record]) -> None:
        """Take out some records and append others, in one step that a crash cannot split.

        The file is read again, since another program may have added to it.
        """
        if not old:
            if new:
                self.append(*new)
            return
        try:
            lines = self.path.read_bytes().splitlines(keepends=True)
        except OSError as error:
            raise InputError(f"{self.path}: cannot read: {error.strerror}") from error
        for record in old:
            _remove_last(lines, record, _parsed)
        with storage.atomic_path(self.path) as draft:
            draft.write_bytes(
                b"".join(line.rstrip(b"\n") + b"\n" for line in lines) + _as_lines(new)
            )
        for record in old:
            _remove_last(self.records, record, lambda stored: stored)
        self.records += new

    def rewrite(self, records: Sequence[Record]) -> None:
        """Replace all the records, in one step."""
        with storage.atomic_path(self.path) as draft:
            draft.write_bytes(_as_lines(records))
        self.records = list(records)


def _remove_last(items: list[Any], record: Record, read: Callable[[Any], Any]) -> None:
    """Remove the last item that reads as the record. An equal one before it is another answer."""
    for index in reversed(range(len(items))):
        if read(items[index]) == record:
            del items[index]
            return


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


def _as_lines(records: Iterable[Record]) -> bytes:
    return "".join(f"{json.dumps(record, ensure_ascii=False)}\n" for record in records).encode()


class RatingLog:
    """A JSON Lines file that grows an answer at a time. Each is on the disk before the next.

    A score is stored with its `scale`, so that a later run cannot mix in another.
    """

    def __init__(self, path: PathLike, scale: Sequence[float] | None = None) -> None:
        self._scale = None if scale is None else [*map(float, scale)]
        if Path(path).suffix.lower() != ".jsonl":
            raise InputError(f"{path}: ratings are written as JSON Lines; end the name in .jsonl")
        self.file = RecordFile(Path(path), self._check)

    @property
    def ratings(self) -> list[Rating]:
        """All in the file, with each edit as a preference."""
        return as_ratings(self.file.records)

    def append(self, rating: Rating) -> None:
        self.replace([], [as_record(rating)])

    def undo(self) -> None:
        """Take the last appended rating out of the file, so that it stays plain for other tools."""
        self.file.remove_last()

    def replace(self, old: Sequence[Record], new: Sequence[Record]) -> list[Record]:
        """Store `new` in place of `old`, and return the new records as they are stored."""
        stored = []
        for record in new:
            scale = {"scale": self._scale} if self._scale and "score" in record else {}
            stored.append({**record, **scale, "format_version": FORMAT_VERSION})
        self.file.replace(old, stored)
        return stored

    def _check(self, record: Any, place: str) -> None:
        as_rating(record, place)
        if self._scale and record.get("scale", self._scale) != self._scale:
            raise InputError(
                f"{place}: was rated on the scale {record['scale']}, not {self._scale}: "
                "give the same scale, or another file"
            )


def study_path(path: PathLike) -> Path:
    """Return the file that holds the questions, ties and skips of a ratings file's study."""
    return Path(f"{os.fspath(path)}.study")


def sole_writer(path: PathLike) -> AbstractContextManager[None]:
    """Keep other raters' programs from a ratings file for a block, or refuse if one has it."""
    storage.check_writable(path)
    return storage.reserved(study_path(path))  # A command has reserved `path` itself.


def answer_records(
    prompt: str, replies: Sequence[str], rating: Rating | None, edits: Mapping[int, str]
) -> list[Record]:
    """Return the lines of a ratings file for one person's answer to one question.

    The rating's line carries the first edit. Any other edit is a preference pair of its own, marked
    `is_edit` because it says nothing of which model or reply was better.

    Args:
        edits: rewritten replies, by the place of the one that each replaces.
    """
    rewritten = [(edit, replies[place]) for place, edit in sorted(edits.items())]
    records = [] if rating is None else [as_record(rating)]
    if records and rewritten:
        records[0]["edit"], records[0]["edit_of"] = rewritten.pop(0)
    return records + [{**as_record(Choice(prompt, *pair)), "is_edit": True} for pair in rewritten]


def with_edit(
    edits: Mapping[int, str], replies: Sequence[str], place: int, text: str
) -> dict[int, str]:
    """Return the edits after a person has rewritten a reply. A blank or unchanged text is none."""
    others = {other: edit for other, edit in edits.items() if other != place}
    # An editor changes the line endings of a text that nobody has touched.
    is_unchanged = text.splitlines() == replies[place].splitlines()
    return others if is_unchanged or not text.strip() else {**others, place: text}
