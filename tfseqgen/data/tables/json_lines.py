"""JSON Lines: one object a line."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, Any

from tfseqgen.data.reading import without_line_end
from tfseqgen.data.tables.table import TableFile
from tfseqgen.errors import InputError

_ROWS_FOR_COLUMNS = 1000
# A number keeps its spelling, and the NaN that Python writes is a null.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


class JsonLinesTable(TableFile):
    """A JSON Lines file, whose columns are the keys of its first rows. A missing key is a null.

    Args:
        lines: with their line ends.
    """

    def __init__(self, lines: Sequence[str], name: str) -> None:
        self._lines = lines
        self.name = name
        first = itertools.islice(self._rows(), _ROWS_FOR_COLUMNS)
        super().__init__(name, [*dict.fromkeys(key for _, row in first for key in row)])

    def cells(self, columns: Sequence[str]) -> Iterator[tuple[str, list[Any]]]:
        for place, row in self._rows():
            yield place, [row.get(column) for column in columns]

    def typed_cells(self, columns: Sequence[str]) -> Iterator[list[Any]]:
        for _, row in self._rows(json.JSONDecoder()):
            yield [row.get(column) for column in columns]

    def _write_with(
        self, columns: Sequence[str], rows: Iterator[Sequence[str]], stream: IO[bytes]
    ) -> None:
        for line in self._lines:
            if without_line_end(line).strip():
                start, _, end = line.rpartition("}")
                comma = "" if start.rstrip().endswith("{") else ", "
                fields = json.dumps(dict(zip(columns, next(rows), strict=True)), ensure_ascii=False)
                line = start + comma + fields.removeprefix("{") + end
            stream.write(line.encode())

    def _rows(
        self, decoder: json.JSONDecoder = _DECODER
    ) -> Iterator[tuple[str, Mapping[str, Any]]]:
        for number, line in enumerate(self._lines, 1):
            if text := without_line_end(line).strip():
                place = f"{self.name}, line {number}"
                row = parse_line(text, place, decoder)
                if not isinstance(row, Mapping):
                    raise InputError(f"{place}: is no JSON object; give each row one whole line")
                yield place, row


def parse_line(text: str, place: str, decoder: json.JSONDecoder) -> Any:
    try:
        return decoder.decode(text)
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("line 1 ", "")
        raise InputError(
            f"{place}: is not one JSON object ({cause}); give each row one whole line"
        ) from error
