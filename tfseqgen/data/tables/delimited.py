"""CSV and TSV files, as spreadsheets and scripts save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, NamedTuple

from tfseqgen.data.options import FINISH_REASONS, REASON_COLUMN
from tfseqgen.data.reading import BYTE_ORDER_MARK, MAX_LINE_BYTES, without_line_end
from tfseqgen.data.tables.formulas import escape_formula, unescape_formula
from tfseqgen.data.tables.header import SEPARATORS, Header, find_header
from tfseqgen.data.tables.table import Headers, TableFile, fold, position_of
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
        separator: if it is known.
        was_recoded: whether the file had another encoding. It is then written back with a
            byte-order mark, by which Excel and this reader know UTF-8.

    Attributes:
        allows_short_rows: whether the cells that a row lacks at its end are nulls, and no error.
    """

    allows_short_rows = False

    def __init__(
        self,
        lines: Sequence[str],
        name: str,
        headers: Headers,
        *,
        separator: str | None = None,
        was_recoded: bool = False,
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        self._lines = lines
        self._needs_mark = was_recoded and not lines[0].startswith(BYTE_ORDER_MARK)
        self._header = find_header(lines, headers, name, separator)
        self._separator = self._header.separator
        super().__init__(name, self._header.cells)
        self.header_line = self._header.line
        if self.header_line:
            self.advice = "; if that is no header, name the columns by number, from 1"
        # As people type it, with a space after each separator.
        is_spaced = {name[:1] for name in self.columns[1:]} == {" "}
        self._space = " " if is_spaced else ""
        self._names = [name.strip() for name in self.columns]
        self.has_quoting = self._separator != "\t" or not self._has_plain_quotes()

    def rows(self) -> Iterator[Record]:
        """Return the records that hold data. One may have fewer cells than there are columns."""
        return filter(self._is_row, self._records())

    def is_answer(self, column: str) -> bool:
        """Return whether `generate` wrote a column, and so kept its texts from being formulas."""
        following = self.columns.index(column) + 1
        if self.header_line:
            names = [*map(fold, self.columns), ""]
            is_named = f"{fold(column)}_{REASON_COLUMN}" in names
            is_named |= fold(column) == "output" and REASON_COLUMN in names
            return is_named or names[following] == REASON_COLUMN
        first = next(self.rows(), None)
        return first is not None and "".join(first.cells[following:][:1]) in FINISH_REASONS

    def _matches(self, name: str) -> list[str]:
        if (named := super()._matches(name)) or not position_of(name, len(self.columns)):
            return named
        column = self.columns[int(name) - 1]
        return [column] * self.columns.count(column)

    def _cells(self, columns: Sequence[str]) -> Iterator[tuple[str, list[str | None]]]:
        indices = [self.columns.index(column) for column in columns]
        answers = {self.columns.index(column) for column in columns if self.is_answer(column)}
        # A separator at the end of the header makes a column that has no name and needs no cell.
        named = [index for index, name in enumerate(self._names) if name]
        needed = max(named + indices) + 1
        for row in self.rows():
            place = f"{self.name}, line {row.line}"
            if len(row.cells) < needed and not self.allows_short_rows:
                raise InputError(f"{place}: has {len(row.cells)} cells under {needed} columns")
            cells = [unescape_formula(x) if n in answers else x for n, x in enumerate(row.cells)]
            yield place, [cells[index] if index < len(cells) else None for index in indices]

    def _write_with(
        self, columns: Sequence[str], rows: Iterator[Sequence[str]], stream: IO[bytes]
    ) -> None:
        if self._needs_mark:
            stream.write(BYTE_ORDER_MARK.encode())
        if self.header_line:
            stream.write("".join(self._lines[: self.header_line - 1]).encode())
            stream.write(self._extended(self._header, columns))
        for record in self._records():
            if self._is_row(record):
                stream.write(self._extended(record, map(escape_formula, next(rows))))
            elif _is_blank(record):
                stream.write(record.text.encode())
            else:
                stream.write(self._extended(record, columns))

    def _is_row(self, record: Record) -> bool:
        # In a single column, a repeat of the header cannot be told from a text.
        may_repeat = self.header_line and any(self._names[1:])
        is_header = may_repeat and [*map(str.strip, record.cells)] == self._names
        return not (is_header or _is_blank(record))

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
            for line in self._lines[self._header.last_line :]:
                taken.append(line)
                yield f"{without_line_end(line)}\n"

        reader = csv.reader(
            feed(), delimiter=self._separator, skipinitialspace=bool(self._space), strict=True
        )
        number = self._header.last_line + 1
        fused: Record | None = None
        quotes_line_breaks = False
        try:
            for cells in reader:
                record = Record(number, "".join(taken), cells)
                if len(taken) > 1 and self._looks_fused(record, taken):
                    fused = fused or record
                    if self._separator == "\t":
                        raise self._fused_error(fused)
                else:
                    quotes_line_breaks |= len(taken) > 1
                yield record
                number += len(taken)
                taken.clear()
        except csv.Error as error:
            cause = str(error).replace("\t", "\\t").partition(" - ")[0]
            raise InputError(
                f'{self.name}, line {number}: {cause}; a text with a " or a line break in it needs '
                'quotes around it, and "" for that mark'
            ) from error
        # Where other cells hold line breaks too, a program has written the quotes.
        if fused and not quotes_line_breaks:
            raise self._fused_error(fused)

    def _plain_records(self) -> Iterator[Record]:
        start = self._header.last_line
        for number, line in enumerate(self._lines[start:], start + 1):
            yield Record(number, line, without_line_end(line).split(self._separator))

    def _looks_fused(self, record: Record, lines: list[str]) -> bool:
        """Return whether a record of several lines looks like rows between two stray quotes."""
        separator, count = self._separator, len(self.columns) - 1
        if not count or not lines[0].count(separator) == lines[-1].count(separator) == count:
            return False
        if separator == "\t":
            return True
        if record.text.count('"') != 2 or self._header.text.startswith('"'):
            return False
        # In prose a comma has a space after it, or parts a number's thousands.
        inside = record.text.split('"')[1]
        marks = rf"{re.escape(separator)}{self._space}(?=\S|\Z)(?!(?<=\d,)\d{{3}}\b)"
        is_whole = all(line.count(separator) == count for line in lines if line.strip())
        return is_whole and len(re.findall(marks, inside)) == inside.count(separator)

    def _fused_error(self, record: Record) -> InputError:
        last = record.line + record.text.rstrip().count("\n")
        return InputError(
            f'{self.name}, line {record.line}: a " opens a cell that ends on line {last}, though '
            'both lines look like whole rows; a text with a " needs quotes around it, and "" for '
            "that mark. If this is one row, put quotes around each of its cells"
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
