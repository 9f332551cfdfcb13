import contextlib
import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from tfseqgen.data.tables.table import TableFile
from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike

_ROWS_AT_ONCE = 8192
_BUFFER_BYTES = 2**20


class ParquetTable(TableFile):
    is_binary = True

    def __init__(self, path: PathLike) -> None:
        self.name = os.fspath(path)
        with self._opened() as file:
            self._schema = file.schema_arrow
        super().__init__(self.name, self._schema.names)

    def _cells(self, columns: Sequence[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        batches = self._batches([*dict.fromkeys(columns)])
        rows = (row for batch in batches for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield (
                f"{self.name}, row {number}",
                [_unpadded(row[column], column) for column in columns],
            )

    def _write_with(
        self, columns: Sequence[str], rows: Iterator[Sequence[str]], stream: IO[bytes]
    ) -> None:
        fields = [pyarrow.field(column, pyarrow.string()) for column in columns]
        schema = functools.reduce(pyarrow.Schema.append, fields, self._schema)
        with pyarrow.parquet.ParquetWriter(stream, schema) as writer:
            for batch in self._batches(None):
                added = [*itertools.islice(rows, len(batch))]
                for index, field in enumerate(fields):
                    texts = pyarrow.array([row[index] for row in added], field.type)
                    batch = batch.append_column(field, texts)
                writer.write_batch(batch)

    def _batches(self, columns: list[str] | None) -> Iterator[Any]:
        with self._opened() as file:
            yield from file.iter_batches(_ROWS_AT_ONCE, columns=columns, use_threads=False)

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            # Python opens it, since Arrow would take some names for addresses on a network.
            with Path(self.name).open("rb") as stream:
                yield pyarrow.parquet.ParquetFile(stream, buffer_size=_BUFFER_BYTES)
        except (OSError, pyarrow.ArrowException) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{self.name}: cannot read it as Parquet: {cause}") from error


def _unpadded(value: Any, key: str, *, in_tool: bool = False) -> Any:
    """Drop the nulls with which Parquet gives each tool and each call the keys of all others."""
    in_tool = in_tool or key in ("tools", "tool_calls")
    if isinstance(value, list):
        return [_unpadded(item, key, in_tool=in_tool) for item in value]
    if isinstance(value, dict):
        kept = (name for name in value if not (in_tool and value[name] is None))
        return {name: _unpadded(value[name], name, in_tool=in_tool) for name in kept}
    return value
