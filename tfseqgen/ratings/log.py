import json
import os
from pathlib import Path

from tfseqgen.errors import InputError
from tfseqgen.ratings.rating import FORMAT_VERSION, Rating
from tfseqgen.ratings.reading import parse_json_lines, without_cut_line
from tfseqgen.storage import PathLike, check_writable


class RatingLog:
    """A JSON Lines file that grows an answer at a time. Each is on the disk before the next."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if self.path.suffix.lower() != ".jsonl":
            raise InputError(f"{path}: ratings are written as JSON Lines; end the name in .jsonl")
        check_writable(path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self.path.open("a+b") as stream:
                stream.seek(0)
                whole = without_cut_line(stream.read(), path)
                self.ratings = parse_json_lines(whole, path)
                stream.truncate(len(whole))
                if whole and not whole.endswith(b"\n"):
                    stream.write(b"\n")
        except OSError as error:
            raise InputError(f"{path}: cannot write: {error.strerror}") from error

    def append(self, rating: Rating) -> None:
        try:
            with self.path.open("ab") as stream:
                stream.write(_line(rating))
                stream.flush()
                os.fsync(stream.fileno())
        except OSError as error:
            raise InputError(f"{self.path}: cannot write: {error.strerror}") from error
        self.ratings.append(rating)

    def undo(self) -> None:
        """Take the last appended rating out of the file, which so stays plain for other tools."""
        line = _line(self.ratings[-1])
        with self.path.open("r+b") as stream:
            start = stream.seek(max(stream.seek(0, os.SEEK_END) - len(line), 0))
            if stream.read() != line:
                raise InputError(f"{self.path}: another program has changed it, so undo cannot")
            stream.truncate(start)
        self.ratings.pop()


def _line(rating: Rating) -> bytes:
    record = {**vars(rating), "format_version": FORMAT_VERSION}
    return f"{json.dumps(record, ensure_ascii=False)}\n".encode()
