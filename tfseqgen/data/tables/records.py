"""A table's rows as JSON objects, in which form they travel with their texts to a reward."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from tfseqgen.data.cells import plain
from tfseqgen.data.tables.table import Table


def table_records(table: Table) -> Iterator[str]:
    names = [name for name in dict.fromkeys(table.columns) if name.strip()]
    for _, cells in table.cells(names):
        row = {name.strip(): plain(cell) for name, cell in zip(names, cells, strict=True)}
        yield json.dumps(row, default=_as_json)


def as_columns(records: Iterable[str] | None) -> dict[str, list[Any]]:
    """Turn rows in JSON into a list of values for each column.

    >>> as_columns(['{"answer": 4}', '{"answer": null}'])
    {'answer': [4, None]}
    """
    rows = [json.loads(record) for record in records or []]
    return {name: [row[name] for row in rows] for name in rows[0]} if rows else {}


def _as_json(value: Any) -> Any:
    """Convert what JSON lacks: NumPy's values become Python's, and others, such as dates, text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
