"""What every table can do, and the tables that are in Python already."""

import abc
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from tfseqgen.data.cells import cell_text
from tfseqgen.data.lines import Lines
from tfseqgen.errors import InputError

# Sets of column names, any of which would do.
Headers = Sequence[Collection[str]]
_MOST_LISTED = 30


class Table(abc.ABC):
    """Named columns, whose rows can be read any number of times and are never all in memory."""

    def __init__(self, name: str, columns: Sequence[str]) -> None:
        self.name = name
        self.columns = list(columns)

    @abc.abstractmethod
    def cells(self, columns: Sequence[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        """Yield each row's place, for messages, and its cells in these of `self.columns`."""

    def typed_cells(self, columns: Sequence[str]) -> Iterator[Sequence[Any]]:
        """Yield each row's cells as values, not as text, where the format tells them apart."""
        return (cells for _, cells in self.cells(columns))

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def find(self, name: str) -> str:
        """Return the column that a user's name means."""
        matches = self._matches(name)
        if len(matches) > 1:
            raise InputError(f"{self.name}: has two columns named {name}")
        if not matches:
            raise InputError(f"{self.name}: has no column {name!r}; {self.list_columns()}")
        return matches[0]

    def list_columns(self) -> str:
        names = [f"{column!r:.40}" for column in self.columns[:_MOST_LISTED]]
        more = len(self.columns) - len(names)
        return f"its columns are {', '.join(names)}" + (f" and {more} more" if more else "")

    def texts(self, *names: str) -> list[Lines]:
        """Read each of these columns as texts, in one pass."""
        rows = self.cells([self.find(name) for name in names])
        by_row = Lines(cell_text(cell, place) for place, cells in rows for cell in cells)
        if not by_row:
            raise InputError(f"{self.name}: has no rows")
        return [by_row[index :: len(names)] for index in range(len(names))]

    def _matches(self, name: str) -> list[str]:
        exact = [column for column in self.columns if column == name]
        return exact or [column for column in self.columns if fold(column) == fold(name)]


class TableFile(Table):
    """A table in a file, which can be written back in its own format."""

    def write_with(
        self, columns: Sequence[str], rows: Iterable[Sequence[str]], stream: IO[bytes]
    ) -> None:
        """Write the file as it is, with further columns. Each of `rows` has a text for each."""
        remaining = iter(rows)
        self._write_with(columns, remaining, stream)
        if next(remaining, None) is not None:  # This also lets a generator finish.
            raise ValueError(f"{self.name}: got more rows to add than it has")

    @abc.abstractmethod
    def _write_with(
        self, columns: Sequence[str], rows: Iterator[Sequence[str]], stream: IO[bytes]
    ) -> None: ...


class FrameTable(Table):
    """A pandas or Polars frame, a `datasets.Dataset` or an Arrow table."""

    def __init__(self, frame: Any) -> None:
        if isinstance(frame, Mapping):
            raise InputError(f"choose one of this data set's splits: {', '.join(frame)}")
        self._frame = frame
        self._labels = list(frame.column_names if hasattr(frame, "column_names") else frame.columns)
        super().__init__("the table", [*map(str, self._labels)])

    def cells(self, columns: Sequence[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        labels = [self._labels[self.columns.index(column)] for column in columns]
        for number, cells in enumerate(zip(*(self._frame[x] for x in labels), strict=True), 1):
            yield f"{self.name}, row {number}", cells


class RecordTable(Table):
    """A list of dictionaries."""

    def __init__(self, records: Sequence[Mapping[str, Any]]) -> None:
        self._records = records
        super().__init__("the table", [*dict.fromkeys(key for row in records for key in row)])

    def cells(self, columns: Sequence[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        for number, row in enumerate(self._records, 1):
            yield f"{self.name}, row {number}", [row.get(column) for column in columns]


def fold(name: str) -> str:
    """Normalise a column's name: letter case, and spaces and quotes around it, do not count."""
    return name.strip().strip('"').strip().lower()
