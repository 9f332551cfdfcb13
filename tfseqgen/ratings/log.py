from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfseqgen.data.ratings import FORMAT_VERSION, Rating, as_rating
from tfseqgen.errors import InputError
from tfseqgen.ratings.record_file import RecordFile
from tfseqgen.storage import PathLike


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
        self.file.append({**vars(rating), **scale, "format_version": FORMAT_VERSION})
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
