"""Tables that are in Python already."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfseqgen.data.tables.table import Table
from tfseqgen.errors import InputError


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
