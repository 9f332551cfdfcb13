"""Files that grow a record at a time, and lose nothing in a crash."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from tfseqgen import storage
from tfseqgen.data.ratings import FORMAT_VERSION, Rating, as_rating, as_record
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

    def remove(self, record: Record) -> None:
        """Remove a record from the file as it is now: another program may have added to it."""
        records = [stored for _, stored in json_records(self.path.read_bytes(), self.path)]
        records = [stored for stored in records if stored != record]
        with storage.atomic_path(self.path) as draft:
            draft.write_bytes(_as_lines(records))
        self.records = records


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
        self.ratings: list[Rating] = []
        self.file = RecordFile(Path(path), self._read)

    def append(self, rating: Rating) -> None:
        scale = {"scale": self._scale} if self._scale else {}
        self.file.append({**as_record(rating), **scale, "format_version": FORMAT_VERSION})
        self.ratings.append(rating)

    def undo(self) -> None:
        """Take the last appended rating out of the file, so that it stays plain for other tools."""
        self.file.remove_last()
        self.ratings.pop()

    def _read(self, record: Any, place: str) -> None:
        self.ratings.append(as_rating(record, place))
        if self._scale and record.get("scale", self._scale) != self._scale:
            raise InputError(
                f"{place}: was rated on the scale {record['scale']}, not {self._scale}: "
                "give the same scale, or another file"
            )
