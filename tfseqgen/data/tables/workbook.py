"""Excel workbooks. A sheet's rows are found as those of a CSV file are."""

import contextlib
import csv
import datetime
import io
import itertools
import os
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import openpyxl
from openpyxl.cell.read_only import ReadOnlyCell

from tfseqgen.data.lines import Lines
from tfseqgen.data.reading import open_binary
from tfseqgen.data.tables.delimited import DelimitedTable
from tfseqgen.data.tables.header import MOST_TITLE_LINES
from tfseqgen.data.tables.table import Headers, TableFile, fold
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.storage import PathLike

_MOST_UNPACKED_BYTES = 2 * 2**30
_MOST_CHARACTERS = 32_767  # In one of Excel's cells.
# XML cannot hold control characters, so Excel writes `_x000D_` and the like.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f]")
_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-F])_")


class WorkbookTable(TableFile):
    """The first visible sheet with the wanted columns, or the one that `SHEET!COLUMN` names."""

    is_binary = True

    def __init__(self, path: PathLike, headers: Headers) -> None:
        self.name = os.fspath(path)
        self._uncalculated: dict[tuple[str, int, int], str] = {}
        with self._opened(read_only=True) as book:
            wanted = [name for names in headers for name in names]
            sheets = [x for x in book.worksheets if any(_in_sheet(y, x.title) for y in wanted)]
            sheets = sheets or [x for x in book.worksheets if x.sheet_state == "visible"]
            self._title = self._choose_sheet(sheets, headers)
            self._grid = self._read(book[self._title], headers, None)
        super().__init__(self.name, self._grid.columns)
        self.advice = self._grid.advice
        if len(book.worksheets) > 1:
            self.advice += f" (in the sheet {self._title!r}; SHEET!COLUMN names another)"

    def _choose_sheet(self, sheets: list[Any], headers: Headers) -> str:
        filled, matching = [], []
        for sheet in sheets:
            with contextlib.suppress(InputError):  # An empty sheet has no header.
                top = self._read(sheet, headers, MOST_TITLE_LINES)
                filled.append(sheet.title)
                if any(all(map(top.has, names)) for names in _local(headers, sheet.title)):
                    matching.append(sheet.title)
        if not filled:
            raise InputError(
                f"{self.name}: no sheet has cells in its first {MOST_TITLE_LINES} rows"
            )
        if len(matching) > 1:
            message = (
                f"{self.name}: read the sheet {matching[0]!r}, and not {', '.join(matching[1:])}; "
                "a column written as SHEET!COLUMN chooses another"
            )
            warnings.warn(message, InputWarning, stacklevel=2)
        return (matching or filled)[0]

    def _read(self, sheet: Any, headers: Headers, count: int | None) -> DelimitedTable:
        lines = Lines(_as_lines(itertools.islice(self._values(sheet), count)))
        return DelimitedTable(lines, self.name, _local(headers, sheet.title), separator=",")

    def _values(self, sheet: Any) -> Iterator[list[Any]]:
        """Yield each row's values. A formula that was never calculated is the text that it spells.

        That is how pandas saves a text that begins with `=`.
        """
        written = enumerate(self._as_written(sheet.title), 1)  # Opened only if it is needed.
        sheet.reset_dimensions()  # Some programs store a size that leaves rows out.
        for number, cells in enumerate(sheet.iter_rows(), 1):
            values = [cell.value for cell in cells]
            if valueless := [index for index, cell in enumerate(cells) if _lacks_value(cell)]:
                formulas = next(row for line, row in written if line == number)
                for index in (x for x in valueless if isinstance(formulas[x], str)):
                    values[index] = formulas[index]
                    self._uncalculated[sheet.title, number, index + 1] = formulas[index]
            yield values

    def _as_written(self, title: str) -> Iterator[Sequence[Any]]:
        with open_binary(self.name) as stream:
            sheet = openpyxl.load_workbook(stream, read_only=True, keep_links=False)[title]
            sheet.reset_dimensions()
            yield from sheet.iter_rows(values_only=True)

    def _matches(self, name: str) -> list[str]:
        return self._grid._matches(_in_sheet(name, self._title) or name)

    def _cells(self, columns: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        indices = [self.columns.index(column) for column in columns]
        for row in self._grid.rows():
            yield f"{self.name}, row {row.line}", [row.cells[index] for index in indices]

    def _write_with(
        self, columns: Sequence[str], rows: Iterator[Sequence[str]], stream: IO[bytes]
    ) -> None:
        with self._opened(read_only=False) as book:
            for (title, number, column), text in self._uncalculated.items():
                book[title].cell(number, column, text).data_type = "s"
            sheet = book[self._title]
            first = 1 + max(_width(row) for row in sheet.iter_rows(values_only=True))
        added = ((row.line, next(rows)) for row in self._grid.rows())
        header = [(self._grid.header_line, columns)] if self._grid.header_line else []
        for number, texts in itertools.chain(header, added):
            for column, text in enumerate(texts, first):
                text = _CONTROL.sub(lambda control: f"_x{ord(control[0]):04X}_", text)
                if len(text) > _MOST_CHARACTERS:
                    raise InputError(
                        f"{self.name}, row {number}: a cell holds only {_MOST_CHARACTERS} "
                        "characters, and this output has more; save the sheet as CSV"
                    )
                sheet.cell(number, column, text).data_type = "s"  # Never a formula.
        saved = io.BytesIO()
        book.save(saved)
        stream.write(saved.getbuffer())

    @contextlib.contextmanager
    def _opened(self, *, read_only: bool) -> Iterator[Any]:
        """Open the workbook, with each formula's last value in its place."""
        with open_binary(self.name) as stream, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles.
            try:
                with zipfile.ZipFile(stream) as archive:
                    size = sum(entry.file_size for entry in archive.infolist())
                if size > _MOST_UNPACKED_BYTES:
                    limit = f"{_MOST_UNPACKED_BYTES >> 30} GB"
                    raise InputError(f"{self.name}: unpacks to over {limit}; save it as CSV")
                yield openpyxl.load_workbook(stream, read_only, data_only=True, keep_links=False)
            except (InputError, InputWarning):
                raise
            except Exception as error:  # openpyxl passes on whatever its parsers raise.
                raise InputError(
                    f"{self.name}: cannot read it as an .xlsx workbook with no password: "
                    f"{error.__cause__ or error}"
                ) from error


def _in_sheet(name: str, title: str) -> str | None:
    """Return the column of a name that is written as `SHEET!COLUMN` for this sheet."""
    sheet, _, column = name.partition("!")
    return column if column and fold(sheet.strip("'")) == fold(title) else None


def _local(headers: Headers, title: str) -> Headers:
    return [[_in_sheet(name, title) or name for name in names] for names in headers]


def _as_lines(rows: Iterator[Sequence[Any]]) -> Iterable[str]:
    """Yield each row as one record of a CSV file, as wide as the rows that may be the header."""
    top = [*itertools.islice(rows, MOST_TITLE_LINES)]
    width = max(map(_width, top), default=0)
    for row in itertools.chain(top, rows):
        texts = [*map(_as_text, row[:width]), *[""] * (width - len(row))]
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(texts)
        yield line.getvalue()


def _lacks_value(cell: Any) -> bool:
    return isinstance(cell, ReadOnlyCell) and cell.value is None and cell.data_type == "n"


def _width(row: Sequence[Any]) -> int:
    return max((number for number, cell in enumerate(row, 1) if cell is not None), default=0)


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return _ESCAPED_CONTROL.sub(lambda escape: chr(int(escape[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # The digits that Excel shows.
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return "" if value is None else str(value)
