import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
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
    def __init__(self, path: PathLike) -> None:
        self.name = os.fspath(path)
        with self._opened() as file:
            self._schema = file.schema_arrow
        super().__init__(self.name, self._schema.names)

    def cells(self, columns: Sequence[str]) -> Iterator[tuple[str, Sequence[Any]]]:
        batches = self._batches([*dict.fromkeys(columns)])
        rows = (row for batch in batches for row in batch.to_pylist())
        for number, row in enumerate(rows, 1):
            yield f"{self.name}, row {number}", [row[column] for column in columns]

    def write_with(self, column: str, texts: Iterable[str], stream: IO[bytes]) -> None:
        field, remaining = pyarrow.field(column, pyarrow.string()), iter(texts)
        with pyarrow.parquet.ParquetWriter(stream, self._schema.append(field)) as writer:
            for batch in self._batches(None):
                added = pyarrow.array([*itertools.islice(remaining, len(batch))], field.type)
                writer.write_batch(batch.append_column(field, added))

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
