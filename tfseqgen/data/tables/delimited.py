"""CSV and TSV files, as spreadsheets and scripts save them."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

from tfseqgen.data.reading import MAX_LINE_BYTES, without_line_end
from tfseqgen.data.tables.formulas import escape_formula
from tfseqgen.data.tables.header import SEPARATORS, Header, find_header
from tfseqgen.data.tables.table import Headers, TableFile, fold
from tfseqgen.errors import InputError


class Record(NamedTuple):
    """One record of a delimited file, which may span several lines."""

    line: int  # Its first, counted from 1.
    text: str  # As the file has it, with its line end.
    cells: list[str]


class DelimitedTable(TableFile):
    """A CSV or TSV file. Lines above the header, blank rows and repeats of the header are skipped.

    Args:
        lines: with their line ends.
    """

    def __init__(self, lines: Sequence[str], name: str, headers: Headers) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        self._lines = lines
        self._header = find_header(lines, headers, name)
        self._separator = self._header.separator
        super().__init__(name, self._header.cells)
        self._folded = [*map(fold, self.columns)]
        # As people type it, with a space after each separator.
        is_spaced = {name[:1] for name in self.columns[1:]} == {" "}
        self._space = " " if is_spaced else ""
        self.has_quoting = self._separator != "\t" or not self._has_plain_quotes()

    def rows(self) -> Iterator[Record]:
        """Return the records that hold data. One may have fewer cells than there are columns."""
        return filter(self._is_row, self._records())

    def cells(self, columns: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        indices = [self.columns.index(column) for column in columns]
        # A separator at the end of the header makes a column that has no name and needs no cell.
        named = [index for index, name in enumerate(self._folded) if name]
        needed = max(named + indices) + 1
        for row in self.rows():
            place = f"{self.name}, line {row.line}"
            if len(row.cells) < needed:
                raise InputError(f"{place}: has {len(row.cells)} cells under {needed} columns")
            yield place, [row.cells[index] for index in indices]

    def _write_with(
        self, columns: Sequence[str], rows: Iterator[Sequence[str]], stream: IO[bytes]
    ) -> None:
        stream.write("".join(self._lines[: self._header.line - 1]).encode())
        stream.write(self._extended(self._header, columns))
        for record in self._records():
            if self._is_row(record):
                stream.write(self._extended(record, map(escape_formula, next(rows))))
            elif _is_blank(record):
                stream.write(record.text.encode())
            else:
                stream.write(self._extended(record, columns))

    def _is_row(self, record: Record) -> bool:
        return not _is_blank(record) and [*map(fold, record.cells)] != self._folded

    def _records(self) -> Iterator[Record]:
        count = len(self.columns)
        for record in self._quoted_records() if self.has_quoting else self._plain_records():
            if any(map(str.strip, record.cells[count:])):
                raise InputError(
                    f"{self.name}, line {record.line}: has {len(record.cells)} cells under {count} "
                    f"column{'s' if count > 1 else ''}; a text or a number that holds "
                    f"{self._separator!r} needs quotes around it"
                )
            yield record

    def _quoted_records(self) -> Iterator[Record]:
        taken: list[str] = []

        def feed() -> Iterator[str]:
            for line in self._lines[self._header.line :]:
                taken.append(line)
                yield f"{without_line_end(line)}\n"

        reader = csv.reader(
            feed(), delimiter=self._separator, skipinitialspace=bool(self._space), strict=True
        )
        number = self._header.line + 1
        try:
            for cells in reader:
                record = Record(number, "".join(taken), cells)
                self._check_not_fused(record, taken)
                yield record
                number += len(taken)
                taken.clear()
        except csv.Error as error:
            cause = str(error).replace("\t", "\\t").partition(" - ")[0]
            raise InputError(
                f'{self.name}, line {number}: {cause}; a text with a " or a line break in it needs '
                'quotes around it, and "" for that mark'
            ) from error

    def _plain_records(self) -> Iterator[Record]:
        for number, line in enumerate(self._lines[self._header.line :], self._header.line + 1):
            yield Record(number, line, without_line_end(line).split(self._separator))

    def _check_not_fused(self, record: Record, lines: list[str]) -> None:
        """Refuse two rows of a TSV that a stray quote in each has fused into one record."""
        tabs = len(self.columns) - 1
        if self._separator != "\t" or len(lines) == 1 or not tabs:
            return
        if lines[0].count("\t") == lines[-1].count("\t") == tabs:
            raise InputError(
                f'{self.name}, line {record.line}: a " opens a cell that ends on line '
                f"{record.line + len(lines) - 1}, though both lines look like whole rows"
            )

    def _has_plain_quotes(self) -> bool:
        """Whether a TSV's quotes are ordinary text: it parses only without quoting."""
        try:
            for _ in self._quoted_records():
                pass
        except InputError:
            rows = filter(self._is_row, self._plain_records())
            return all(len(row.cells) == len(self.columns) for row in rows)
        return False

    def _extended(self, record: Record | Header, texts: Iterable[str]) -> bytes:
        """Return a record as it was written, with a further cell for each of the texts."""
        cells = record.text.rstrip("\r\n")
        end = record.text[len(cells) :]
        # Only empty cells can stand past the last column, and the new ones go before them.
        spare = record.cells[len(self.columns) :]
        if spare:
            cells = cells.rsplit(self._separator, len(spare))[0]
        separators = self._separator * max(len(self.columns) - len(record.cells) + 1, 1)
        added = self._separator.join(self._space + self._as_cell(text) for text in texts)
        return f"{cells}{separators}{added}{end}".encode()

    def _as_cell(self, text: str) -> str:
        if not self.has_quoting:
            return text.replace("\t", "\\t").replace("\r", "\\r").replace("\n", "\\n")
        # A spreadsheet may split a line at another separator than the file's own.
        marks = '"\r\n\t' if self._separator == "\t" else f'"\r\n{SEPARATORS}'
        quotes_all = without_line_end(self._header.text).startswith('"')
        if quotes_all or any(mark in text for mark in marks):
            return '"' + text.replace('"', '""') + '"'
        return text


def _is_blank(record: Record) -> bool:
    return not any(map(str.strip, record.cells))
