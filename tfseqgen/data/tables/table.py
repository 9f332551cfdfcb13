"""What every table can do, and the tables that are in Python already."""

import abc
import contextlib
import functools
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

from tfseqgen.data.cells import cell_text, plain
from tfseqgen.data.json_texts import is_message_cell, json_cell_text
from tfseqgen.data.json_values import MAX_NESTING
from tfseqgen.data.lines import Lines
from tfseqgen.data.tables.spelled import parse_cell, spells_messages
from tfseqgen.errors import InputError

# Sets of column names, any of which would do.
Headers = Sequence[Collection[str]]
_MOST_LISTED = 30
_FIRST_ROWS = 200


class Table(abc.ABC):
    """Named columns, whose rows can be read any number of times and are never all in memory.

    A field of a column's objects is a column too, with a name such as `translation.en`.

    Attributes:
        own_pair: the source and the target column, if the file itself says which they are.
        advice: follows the list of columns in a message.
    """

    own_pair: tuple[str, str] | None = None
    advice = ""

    def __init__(self, name: str, columns: Sequence[str]) -> None:
        self.name = name
        self.columns = list(columns)

    @abc.abstractmethod
    def _cells(self, columns: Sequence[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        """Do what `cells` does, for columns that are not nested."""

    def cells(self, columns: Sequence[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        """Yield each row's place, for messages, and its cells in columns that `find` has named."""
        if all(column in self.columns or "." not in column for column in columns):
            return self._cells(columns)
        paths = [self._nested.get(column, [column]) for column in columns]
        return (
            (place, [_field(x, path[1:], place) for x, path in zip(cells, paths, strict=True)])
            for place, cells in self._cells([path[0] for path in paths])
        )

    def first_cells(self, column: str) -> list[Any]:
        """Return a column's cells in the first rows, less the blank ones."""
        cells = (plain(cell) for _, (cell,) in self.cells([column]))
        return [*itertools.islice(filter(None, cells), _FIRST_ROWS)]

    def spells_messages(self, column: str) -> bool:
        """Return whether a column's texts are lists of messages, written out.

        The column decides, and not the cell: one text among others cannot forge a conversation.
        """
        cells = self.first_cells(column)
        return 2 * sum(map(spells_messages, cells)) > len(cells)

    def holds_json(self, column: str) -> bool:
        """Return whether a column's cells are objects or arrays, and not a chat's messages."""
        cells = self.first_cells(column)
        is_structured = any(isinstance(cell, Mapping | list | tuple) for cell in cells)
        return is_structured and not any(map(is_message_cell, cells))

    def replies(self, name: str) -> Lines:
        """Read a column as texts, in which an object or an array stands for its JSON."""
        if not self.holds_json(column := self.find(name)):
            return self.texts(name)[0]
        return Lines(json_cell_text(cell, place) for place, (cell,) in self.cells([column]))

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
        parents = {path[0] for path in self._nested.values()}
        columns = [*(x for x in self.columns if x not in parents), *self._nested]
        if not columns:
            return "it has no rows"
        names = ", ".join(f"{column!r:.40}" for column in columns[:_MOST_LISTED])
        more = f" and {len(columns) - _MOST_LISTED} more" if len(columns) > _MOST_LISTED else ""
        return f"its columns are {names}{more}{self.advice}"

    def texts(self, *names: str) -> list[Lines]:
        """Read each of these columns as texts, in one pass."""
        rows = self.cells([self.find(name) for name in names])
        by_row = Lines(cell_text(cell, place) for place, cells in rows for cell in cells)
        if not by_row:
            raise InputError(f"{self.name}: has no rows")
        return [by_row[index :: len(names)] for index in range(len(names))]

    def _matches(self, name: str) -> list[str]:
        return _named(name, self.columns) or (_named(name, self._nested) if "." in name else [])

    @functools.cached_property
    def _nested(self) -> dict[str, list[str]]:
        """The fields of the objects in the first rows, each with its column and its keys."""
        columns = [name for name in dict.fromkeys(self.columns) if name.strip()]
        paths = {}
        with contextlib.suppress(InputError):  # Reading the rows will report it.
            for place, cells in itertools.islice(self._cells(columns), _FIRST_ROWS):
                for column, cell in zip(columns, cells, strict=True):
                    with contextlib.suppress(InputError):  # A text may begin with a brace.
                        for path in _paths(_as_object(cell, place), [column]):
                            paths[".".join(map(str, path))] = path
        return {name: path for name, path in paths.items() if name not in self.columns}


class TableFile(Table):
    """A table in a file, which can be written back in its own format."""

    is_binary = False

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

    def _cells(self, columns: Sequence[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        labels = [self._labels[self.columns.index(column)] for column in columns]
        for number, cells in enumerate(zip(*(self._frame[x] for x in labels), strict=True), 1):
            yield f"{self.name}, row {number}", cells


class RecordTable(Table):
    """A list of dictionaries."""

    def __init__(self, records: Sequence[Mapping[str, Any]]) -> None:
        self._records = records
        super().__init__("the table", [*dict.fromkeys(key for row in records for key in row)])

    def _cells(self, columns: Sequence[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        for number, row in enumerate(self._records, 1):
            yield f"{self.name}, row {number}", [row.get(column) for column in columns]


def fold(name: str) -> str:
    """Normalise a column's name: letter case, spacing and quotes around it do not count."""
    return " ".join(name.strip().strip('"').lower().split())


def position_of(name: str, count: int = 999) -> int | None:
    """Return the number that a name such as `2` gives one of `count` columns, counted from 1."""
    return int(name) if re.fullmatch("[1-9][0-9]{0,2}", name) and int(name) <= count else None


def _named(name: str, columns: Collection[str]) -> list[str]:
    exact = [column for column in columns if column == name]
    return exact or [column for column in columns if fold(str(column)) == fold(name)]


def _as_object(cell: Any, place: str) -> Any:
    cell = plain(cell)
    return parse_cell(cell, place) if isinstance(cell, str) and cell.startswith("{") else cell


def _paths(value: Any, path: list[str]) -> Iterator[list[str]]:
    """Yield the keys that lead to each innermost field of an object."""
    if isinstance(value, Mapping) and len(path) <= MAX_NESTING:
        for key, item in value.items():
            yield from _paths(item, [*path, key])
    elif len(path) > 1:
        yield path


def _field(cell: Any, keys: Sequence[str], place: str) -> Any:
    """Return what these keys lead to in a cell's object, or None."""
    value = _as_object(cell, place) if keys else cell
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
