"""Tables in JSON: one object a line, or one array of objects."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

from tfseqgen.data.json_values import parse_line
from tfseqgen.data.reading import without_line_end
from tfseqgen.data.tables.table import TableFile
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.storage import PathLike

_MOST_COLUMNS = 10_000


class JsonLinesTable(TableFile):
    """A JSON Lines file, whose columns are the keys of its rows. A missing key is a null.

    Args:
        pieces: the file's text, cut so that no piece holds more than one row.
    """

    def __init__(self, pieces: Sequence[str], name: str) -> None:
        self._pieces = pieces
        self.name = name
        keys: dict[str, Any] = {}
        for place, row in self.records():
            keys.update(row)
            if len(keys) > _MOST_COLUMNS:
                raise InputError(f"{place}: the rows have over {_MOST_COLUMNS} different keys")
        super().__init__(name, [*keys])

    def records(self) -> Iterator[tuple[str, Mapping[str, Any]]]:
        """Yield each row's place, and its object as the file has it."""
        for place, text in self._row_texts():
            row = parse_line(text, place)
            if not isinstance(row, dict):
                raise InputError(f"{place}: is no JSON object; give each row one whole line")
            yield place, row

    def _row_texts(self) -> Iterator[tuple[str, str]]:
        for number, line in enumerate(self._pieces, 1):
            if text := without_line_end(line).strip():
                yield f"{self.name}, line {number}", text

    def _cells(self, columns: Sequence[str]) -> Iterator[tuple[str, list[Any]]]:
        for place, row in self.records():
            yield place, [row.get(column) for column in columns]

    def _write_with(
        self, columns: Sequence[str], rows: Iterator[Sequence[str]], stream: IO[bytes]
    ) -> None:
        for piece in self._pieces:
            start, brace, end = piece.rpartition("}")
            if brace:
                comma = "" if start.rstrip().endswith("{") else ", "
                fields = json.dumps(dict(zip(columns, next(rows), strict=True)), ensure_ascii=False)
                fields_end = len(start.rstrip())
                piece = f"{start[:fields_end]}{comma}{fields[1:-1]}{start[fields_end:]}}}{end}"
            stream.write(piece.encode())


class JsonArrayTable(JsonLinesTable):
    """A JSON array of objects, in the pieces that `array_pieces` cuts."""

    def _row_texts(self) -> Iterator[tuple[str, str]]:
        line = 1
        for number, piece in enumerate(self._pieces[:-1], 1):
            start = piece.index("{")
            first_line = line + piece.count("\n", 0, start)
            yield f"{self.name}, line {first_line}, row {number}", piece[start:]
            line += piece.count("\n")


def without_cut_line(data: bytes, path: PathLike) -> bytes:
    """Return JSON Lines without a last line that a crash cut short, and warn of it."""
    whole, newline, last = data.rpartition(b"\n")
    text = last.decode("utf-8-sig", errors="replace").strip()
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        is_open = not text.endswith("}") or error.msg.startswith("Unterminated string")
        if text.startswith(("{", "\0")) and is_open and "\r" not in text:
            number = data.count(b"\n") + 1
            message = f"{path}, line {number}: was cut short, as by a crash, and is left out"
            warnings.warn(message, InputWarning, stacklevel=3)
            return whole + newline
    except (ValueError, RecursionError):
        pass  # `parse_line` refuses it, with the cause.
    return data
