"""A teacher's labels on the disk, each written as it comes, so that none is paid for twice."""

import json
from collections.abc import Sequence
from pathlib import Path

from tfseqgen import storage
from tfseqgen.data.prompts import as_given
from tfseqgen.errors import InputError
from tfseqgen.teaching.teacher import Label

FORMAT_VERSION = 1
_OPENING = b'{"request": "'  # Of every line.


class LabelFile:
    """JSON Lines, which only grow. Labels of other teachers or prompts stay, and are not used.

    Args:
        path: None keeps the labels in memory alone.
    """

    def __init__(self, path: storage.PathLike | None) -> None:
        self.path = None if path is None else Path(path)
        self._labels: dict[str, list[Label]] = {}
        self._seconds: dict[str, float] = {}
        if self.path is not None and self.path.exists():
            self._read(self.path)

    def __contains__(self, key: str) -> bool:
        return key in self._labels

    @property
    def count(self) -> int:
        return len(self._labels)

    def labels(self, key: str) -> list[Label]:
        return self._labels[key]

    def seconds(self, key: str) -> float:
        """Return the time that the teacher took for a request."""
        return self._seconds[key]

    def add(self, key: str, source: str, labels: Sequence[Label], seconds: float) -> None:
        self._labels[key], self._seconds[key] = list(labels), round(seconds, 6)
        if self.path is None:
            return
        record = {
            "request": key,
            "source": as_given(source),
            "labels": [label._asdict() for label in labels],
            "seconds": self._seconds[key],
            "format_version": FORMAT_VERSION,
        }
        try:
            with self.path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.write(json.dumps(record, ensure_ascii=False) + "\n")
        except OSError as error:
            raise InputError(f"{self.path}: cannot write: {error.strerror}") from error

    def _read(self, path: Path) -> None:
        whole = 0
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        self._take(json.loads(line))
                except (ValueError, KeyError, TypeError) as error:
                    if isinstance(error, InputError):
                        raise
                    is_ours = isinstance(error, ValueError) and _OPENING.startswith(
                        line[: len(_OPENING)]
                    )
                    if line.endswith(b"\n") or not is_ours:
                        raise InputError(
                            f"{path}, line {number}: is not a teacher's label"
                        ) from error
                    break  # A run was killed in the middle of its last line.
                whole, is_ended = whole + len(line), line.endswith(b"\n")
        with path.open("r+b") as file:
            file.truncate(whole)
            if whole and not is_ended:
                file.seek(whole)
                file.write(b"\n")

    def _take(self, record: dict) -> None:
        storage.check_version(str(self.path), record["format_version"], FORMAT_VERSION)
        self._labels[record["request"]] = [Label(**label) for label in record["labels"]]
        self._seconds[record["request"]] = float(record["seconds"])
