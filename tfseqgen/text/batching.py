"""Batches of similar lengths, sized by their tokens."""

import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np
import tensorflow as tf

from tfseqgen.errors import InputWarning
from tfseqgen.text.examples import Examples
from tfseqgen.text.id_rows import IdRows
from tfseqgen.text.ids import END_ID
from tfseqgen.text.texts import pick
from tfseqgen.text.tokenizer import Tokenizer, chunks
from tfseqgen.text.words import Words

Arrays = dict[str, Any]  # NumPy arrays, or nests of them.


class Batch(dict[str, Any]):
    """Tensors by name, such as the texts `source` [rows] and their padded `source_ids`.

    Attributes:
        kind: the type of the examples that they came from, which says what names there are.
    """

    def __init__(self, tensors: Mapping[str, Any], kind: type[Examples]) -> None:
        super().__init__(tensors)
        self.kind = kind

    def replace(self, **tensors: Any) -> "Batch":
        return Batch({**self, **tensors}, self.kind)


class CutWarning(InputWarning):
    """Texts were longer than the model's limit."""


def terminate(ids: tf.RaggedTensor, max_length: int) -> tf.RaggedTensor:
    """Add the end token and cut to `max_length`. A row that fills the limit has no end token."""
    return tf.concat([ids, tf.fill([ids.nrows(), 1], END_ID)], axis=1)[:, :max_length]


def warn_of_cuts(name: str, lengths: np.ndarray, max_length: int, lines_before: int = 0) -> None:
    cut = np.flatnonzero(lengths > max_length)
    if cut.size:
        warnings.warn(
            f"{cut.size} of {len(lengths)} {name} were cut to {max_length} tokens; "
            f"the first is line {lines_before + cut[0] + 1}, with {lengths[cut[0]]} tokens",
            CutWarning,
            stacklevel=2,
        )


@dataclasses.dataclass(frozen=True)
class Column(IdRows):
    """One side of a corpus: its ids, and its texts."""

    texts: Sequence[str]

    @classmethod
    def encode(
        cls,
        name: str,
        texts: Sequence[str],
        tokenizer: Tokenizer,
        max_length: int,
        *,
        approximate: bool = False,
    ) -> Self:
        parts = (tokenizer.encode_tensor(x, approximate=approximate) for x in chunks(texts))
        return cls.collect(name, texts, parts, max_length)

    @classmethod
    def encode_ended(
        cls, name: str, texts: Sequence[str], tokenizer: Tokenizer, max_length: int
    ) -> Self:
        """As `encode`, but a text that is cut keeps its end token."""
        full_lengths = [np.zeros(0, np.int64)]

        def cut(chunk: tf.Tensor) -> tf.RaggedTensor:
            ids = tokenizer.encode_tensor(chunk)
            full_lengths.append(ids.row_lengths().numpy())
            return ids[:, : max_length - 1]

        column = cls.collect(name, texts, map(cut, chunks(texts)), max_length)
        warn_of_cuts(f"{name}s", np.concatenate(full_lengths), max_length - 1)
        return column

    @classmethod
    def collect(
        cls, name: str, texts: Sequence[str], parts: Iterable[tf.RaggedTensor], max_length: int
    ) -> Self:
        """From the ids of one chunk of the texts after another."""
        full_lengths = [np.zeros(0, np.int64)]

        def terminated(ids: tf.RaggedTensor) -> tuple[np.ndarray, np.ndarray]:
            full_lengths.append(ids.row_lengths().numpy())
            lengths = np.minimum(full_lengths[-1] + 1, max_length)
            return terminate(ids, max_length).values.numpy(), lengths

        stored = cls.store(map(terminated, parts))
        warn_of_cuts(f"{name}s", np.concatenate(full_lengths), max_length)
        return cls(*stored, texts)

    def select(self, rows: np.ndarray) -> Self:
        return dataclasses.replace(super().select(rows), texts=pick(self.texts, rows))

    def take(self, name: str, rows: np.ndarray) -> Arrays:
        texts = np.array([*pick(self.texts, rows)], object)
        return {name: texts, f"{name}_ids": self.padded(rows)}

    def contents(self) -> Iterator[bytes]:
        yield from super().contents()
        for text in self.texts:  # A reward reads even the words that have no id.
            yield f"{text}\n".encode()


@dataclasses.dataclass(frozen=True)
class Numbers:
    """A number for each row of a corpus, such as a label or a score."""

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
    """A text for each row of a corpus, which the model does not read."""

    texts: Sequence[str]

    @property
    def lengths(self) -> np.ndarray:
        return np.ones(len(self.texts), np.int32)

    def take(self, name: str, rows: np.ndarray) -> Arrays:
        return {name: np.array([*pick(self.texts, rows)], object)}

    def contents(self) -> Iterator[bytes]:
        return (f"{text}\n".encode() for text in self.texts)


Columns = Mapping[str, Column | Numbers | Strings | Words]


class BatchSource(Protocol):
    """What `fit` draws its batches from."""

    @property
    def kind(self) -> type[Examples]: ...

    def __len__(self) -> int: ...

    def plan(self, shuffler: np.random.Generator | None = None) -> list:
        """What to `take` for each batch of one pass."""

    def take(self, step: Any, /) -> Arrays: ...

    def split(self, batch: Arrays, count: int) -> list[Arrays]:
        """The batch in `count` parts, or in fewer if it is too small. None is empty."""

    def contents(self) -> Iterator[bytes]:
        """All the data, for a checkpoint to tell one run from another."""


class Batches:
    """A corpus in batches. Every pass has the same number of them, and every row once.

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
        """The row numbers of each batch of one pass."""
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
            if isinstance(column, Words)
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
    end = 0
    while end < len(ascending):
        lengths = ascending[end : end + batch_tokens]
        padded_sizes = lengths * np.arange(1, len(lengths) + 1)
        end += max(1, int(np.searchsorted(padded_sizes, batch_tokens, side="right")))
        yield end
