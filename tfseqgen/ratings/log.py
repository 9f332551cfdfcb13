import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfseqgen.data.ratings import FORMAT_VERSION, Rating, as_rating
from tfseqgen.errors import InputError
from tfseqgen.ratings.reading import json_records, without_cut_line
from tfseqgen.ratings.record_file import append_to_disk, as_lines
from tfseqgen.storage import PathLike, check_writable


class RatingLog:
    """A JSON Lines file that grows an answer at a time. Each is on the disk before the next.

    A score is stored with its `scale`, so that a later run cannot mix in another.
    """

    def __init__(self, path: PathLike, scale: Sequence[float] | None = None) -> None:
        self.path = Path(path)
        self._scale = None if scale is None else [*map(float, scale)]
        if self.path.suffix.lower() != ".jsonl":
            raise InputError(f"{path}: ratings are written as JSON Lines; end the name in .jsonl")
        check_writable(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self.path.open("a+b") as stream:
                stream.seek(0)
                whole = without_cut_line(stream.read(), path)
                self.ratings = [self._read(*entry) for entry in json_records(whole, path)]
                stream.truncate(len(whole))
                if whole and not whole.endswith(b"\n"):
                    stream.write(b"\n")
        except OSError as error:
            raise InputError(f"{path}: cannot write: {error.strerror}") from error

    def append(self, rating: Rating) -> None:
        append_to_disk(self.path, self._line(rating))
        self.ratings.append(rating)

    def undo(self) -> None:
        """Take the last appended rating out of the file, so that it stays plain for other tools."""
        line = self._line(self.ratings[-1])
        with self.path.open("r+b") as stream:
            start = stream.seek(max(stream.seek(0, os.SEEK_END) - len(line), 0))
            if stream.read() != line:
                raise InputError(f"{self.path}: another program has changed it, so undo cannot")
            stream.truncate(start)
        self.ratings.pop()

    def _read(self, place: str, record: Any) -> Rating:
        rating = as_rating(record, place)
        if self._scale and record.get("scale", self._scale) != self._scale:
            raise InputError(
                f"{place}: was rated on the scale {record['scale']}, not {self._scale}: "
                "give the same scale, or another file"
            )
        return rating

    def _line(self, rating: Rating) -> bytes:
        scale = {"scale": self._scale} if self._scale else {}
        return as_lines([{**vars(rating), **scale, "format_version": FORMAT_VERSION}])
