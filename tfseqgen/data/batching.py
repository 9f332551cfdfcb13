"""Batches of similar lengths, sized by their tokens."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from tfseqgen.data.examples import Examples
from tfseqgen.data.prompts import Chat, pack
from tfseqgen.data.texts import pick

Arrays = dict[str, Any]  # NumPy arrays, or nests of them.


class Batch(dict[str, Any]):
    """A batch's tensors by name, such as the texts `source` [rows] and their padded `source_ids`.

    Attributes:
        kind: the type of the examples that they came from, which says what names there are.
    """

    def __init__(self, tensors: Mapping[str, Any], kind: type[Examples]) -> None:
        super().__init__(tensors)
        self.kind = kind

    def replace(self, **tensors: Any) -> "Batch":
        return Batch({**self, **tensors}, self.kind)


@dataclasses.dataclass(frozen=True)
class Numbers:
    """A batch column with a number for each row of a corpus, such as a label or a score."""

    values: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.ones(len(self.values), np.int32)

    def take(self, name: str, rows: np.ndarray) -> Arrays:
        return {name: self.values[rows]}

    def contents(self) -> Iterator[bytes]:
        yield self.values.tobytes()


@dataclasses.dataclass(frozen=True)
class Strings:
    """A batch column with a text for each row of a corpus, which the model does not read.

    A conversation among them is packed, for `unpack` to give its messages back.
    """

    texts: Sequence[str]

    @property
    def lengths(self) -> np.ndarray:
        return np.ones(len(self.texts), np.int32)

    def take(self, name: str, rows: np.ndarray) -> Arrays:
        return {name: np.array([*map(pack, pick(self.texts, rows))], object)}

    def contents(self) -> Iterator[bytes]:
        # The column of sources stands for the conversations.
        return (f"{text}\n".encode() for text in self.texts if not isinstance(text, Chat))


class BatchColumn(Protocol):
    """One side of a corpus, from which `Batches` takes rows."""

    @property
    def lengths(self) -> np.ndarray:
        """The length of each row, in tokens."""

    def take(self, name: str, rows: np.ndarray) -> Arrays: ...

    def contents(self) -> Iterator[bytes]:
        """Yield all the data, for a checkpoint to tell one run from another."""


Columns = Mapping[str, BatchColumn]


class BatchSource(Protocol):
    """The interface that `fit` draws its batches from."""

    @property
    def kind(self) -> type[Examples]: ...

    def __len__(self) -> int: ...

    def plan(self, shuffler: np.random.Generator | None = None) -> list:
        """Return the argument of `take` for each batch of one pass, in order."""

    def take(self, step: Any, /) -> Arrays: ...

    def split(self, batch: Arrays, count: int) -> list[Arrays]:
        """Split a batch into `count` parts, or fewer if it is too small. No part is empty."""

    def contents(self) -> Iterator[bytes]:
        """Yield all the data, for a checkpoint to tell one run from another."""


class Batches:
    """A corpus in batches. Every pass has the same number of batches, and every row once.

    Args:
        columns: the sides of the corpus, by name.
        batch_tokens: the most tokens, padding included, on either side of a batch. A longer row is
            a batch of its own.
        batch_size: a number of rows to use instead.
        mixed: make each batch a fair sample of the corpus, of about `batch_tokens` without its
            padding. Only rows of over four times the mean length still go by their length.
        kind: the type of the examples.
    """

    def __init__(
        self,
        columns: Columns,
        *,
        batch_tokens: int,
        batch_size: int | None = None,
        mixed: bool = False,
        kind: type[Examples] = Examples,
    ) -> None:
        self.columns = columns
        self.kind = kind
        self._lengths = np.max([column.lengths for column in columns.values()], axis=0)
        if mixed:
            mean = round(self._lengths.mean())
            self._lengths[self._lengths <= 4 * mean] = mean
        ascending = np.sort(self._lengths)
        if batch_size is None:
            self._ends = list(_ends_by_tokens(ascending, batch_tokens))
        else:
            self._ends = [*range(batch_size, len(ascending), batch_size), len(ascending)]

    def __len__(self) -> int:
        return len(self._ends)

    def plan(self, shuffler: np.random.Generator | None = None) -> list[np.ndarray]:
        """Return the row numbers of each batch of one pass."""
        if shuffler is None:
            return np.split(np.argsort(self._lengths, kind="stable"), self._ends[:-1])
        order = np.lexsort([shuffler.random(len(self._lengths)), self._lengths])
        batches = np.split(order, self._ends[:-1])
        return [batches[index] for index in shuffler.permutation(len(batches))]

    def take(self, rows: np.ndarray) -> Arrays:
        batch: Arrays = {}
        for name, column in self.columns.items():
            batch.update(column.take(name, rows))
        return batch

    def split(self, batch: Arrays, count: int) -> list[Arrays]:
        rows = len(next(iter(batch.values())))
        # Every part needs the whole table of a batch's distinct words.
        tables = {
            column.table_key(name)
            for name, column in self.columns.items()
            if hasattr(column, "table_key")
        }
        return [
            {name: values if name in tables else values[part] for name, values in batch.items()}
            for part in np.array_split(np.arange(rows), min(count, rows))
        ]

    def contents(self) -> Iterator[bytes]:
        yield np.array(self._ends, np.int64).tobytes()
        for column in self.columns.values():
            yield from column.contents()


def _ends_by_tokens(ascending: np.ndarray, batch_tokens: int) -> Iterator[int]:
    """Yield the end of each batch among sorted lengths, so that it fits in `batch_tokens`."""
    end = 0
    while end < len(ascending):
        lengths = ascending[end : end + batch_tokens]
        padded_sizes = lengths * np.arange(1, len(lengths) + 1)
        end += max(1, int(np.searchsorted(padded_sizes, batch_tokens, side="right")))
        yield end
