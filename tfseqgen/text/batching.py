"""Batches of similar lengths, sized by their tokens."""

import dataclasses
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tfseqgen.errors import InputWarning
from tfseqgen.text.tokenizer import END_ID, PADDING_ID, Tokenizer, chunks
from tfseqgen.text.words import Words

# For each column, such as "source": "source" is the texts [batch], "source_ids" [batch, length].
Batch = dict[str, tf.Tensor]


class CutWarning(InputWarning):
    """Texts were longer than the model's limit."""


def terminate(ids: tf.RaggedTensor, max_length: int) -> tf.RaggedTensor:
    """Add the end token and cut to `max_length`. A row that fills the limit has no end token."""
    return tf.concat([ids, tf.fill([ids.nrows(), 1], END_ID)], axis=1)[:, :max_length]


def stack_padded(batches: list[tf.Tensor]) -> tf.Tensor:
    """The rows of several batches [rows, length, ...] as one, padded with zeros to the longest."""
    length = tf.reduce_max([tf.shape(batch)[1] for batch in batches])
    rest = [[0, 0]] * (batches[0].shape.rank - 2)
    padded = [tf.pad(x, [[0, 0], [0, length - tf.shape(x)[1]], *rest]) for x in batches]
    return tf.ensure_shape(tf.concat(padded, axis=0), [None, None, *batches[0].shape[2:]])


def addressed(source_ids: tf.Tensor, domains: tf.Tensor | int) -> tf.Tensor:
    """Padded ids after a first column that holds the index of the domain to write."""
    column = tf.broadcast_to(tf.cast(domains, tf.int32), tf.shape(source_ids)[:1])
    return tf.concat([column[:, None], source_ids], axis=1)


def warn_of_cuts(name: str, lengths: np.ndarray, max_length: int) -> None:
    cut = np.flatnonzero(lengths > max_length)
    if cut.size:
        warnings.warn(
            f"{cut.size} of {len(lengths)} {name} were cut to {max_length} tokens; "
            f"the first is line {cut[0] + 1}, with {lengths[cut[0]]} tokens",
            CutWarning,
            stacklevel=2,
        )


@dataclasses.dataclass(frozen=True)
class Column:
    """One side of a corpus: its texts, and their ids stored end to end."""

    texts: np.ndarray
    ids: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def encode(cls, name: str, texts: list[str], tokenizer: Tokenizer, max_length: int) -> Self:
        parts = (tokenizer.encode_tensor(x, approximate=name == "source") for x in chunks(texts))
        return cls.collect(name, texts, parts, max_length)

    @classmethod
    def collect(
        cls, name: str, texts: list[str], parts: Iterable[tf.RaggedTensor], max_length: int
    ) -> Self:
        """From the ids of one chunk of the texts after another."""
        values, full_lengths = [np.zeros(0, np.int32)], [np.zeros(0, np.int64)]
        for ids in parts:
            full_lengths.append(ids.row_lengths().numpy())
            values.append(terminate(ids, max_length).values.numpy())
        lengths = np.concatenate(full_lengths)
        warn_of_cuts(f"{name}s", lengths, max_length)
        lengths = np.minimum(lengths + 1, max_length)
        starts = np.cumsum(lengths) - lengths
        return cls(np.array(texts, object), np.concatenate(values), starts, lengths)

    def select(self, rows: np.ndarray) -> Self:
        return type(self)(self.texts[rows], self.ids, self.starts[rows], self.lengths[rows])

    def padded(self, rows: np.ndarray) -> np.ndarray:
        offsets = np.arange(self.lengths[rows].max())
        ids = self.ids.take(self.starts[rows, None] + offsets, mode="clip")
        return np.where(offsets < self.lengths[rows, None], ids, PADDING_ID)

    def take(self, name: str, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: self.texts[rows], f"{name}_ids": self.padded(rows)}


@dataclasses.dataclass(frozen=True)
class Numbers:
    """A number for each row of a corpus, such as a label or a score."""

    values: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.ones(len(self.values), np.int64)

    def take(self, name: str, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: self.values[rows]}


Columns = Mapping[str, Column | Numbers | Words]


class Batches:
    """A corpus in batches. Every pass has the same number of them, and every row once.

    Args:
        columns: the sides of the corpus, by name.
        batch_tokens: the most tokens, padding included, on either side of a batch. A longer row is
            a batch of its own.
        batch_size: a number of rows to use instead.
        mixed: make each batch a fair sample of the corpus, of about `batch_tokens` without its
            padding. Only rows of over four times the mean length still go by their length.
    """

    def __init__(
        self,
        columns: Columns,
        *,
        batch_tokens: int,
        batch_size: int | None = None,
        mixed: bool = False,
    ) -> None:
        self.columns = columns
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

    def rows(self, shuffler: np.random.Generator | None = None) -> list[np.ndarray]:
        """The row numbers of each batch of one pass."""
        if shuffler is None:
            return np.split(np.argsort(self._lengths, kind="stable"), self._ends[:-1])
        order = np.lexsort([shuffler.random(len(self._lengths)), self._lengths])
        batches = np.split(order, self._ends[:-1])
        return [batches[index] for index in shuffler.permutation(len(batches))]

    def take(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        batch = {}
        for name, column in self.columns.items():
            batch.update(column.take(name, rows))
        return batch

    def dataset(self, shuffler: np.random.Generator | None = None) -> tf.data.Dataset:
        """Passes are shuffled anew if there is a `shuffler`."""
        return planned_dataset(len(self), lambda: self.rows(shuffler), self.take, np.arange(1))


def planned_dataset(
    count: int, plan: Callable[[], list], take: Callable[[Any], dict[str, np.ndarray]], sample: Any
) -> tf.data.Dataset:
    """Each pass makes a new plan of `count` steps like `sample`, and takes a batch for each."""
    specs = {
        name: tf.TensorSpec([None] * array.ndim, tf.as_dtype(array.dtype))
        for name, array in take(sample).items()
    }
    steps: list = []

    def arrays(index: int) -> list[np.ndarray]:
        if index == 0:
            steps[:] = plan()
        return list(take(steps[index]).values())

    def tensors(index: tf.Tensor) -> Batch:
        parts = tf.numpy_function(arrays, [index], [spec.dtype for spec in specs.values()])
        pairs = zip(specs.items(), parts, strict=True)
        return {name: tf.ensure_shape(part, spec.shape) for (name, spec), part in pairs}

    # Not `from_generator`: it retunes malloc for the whole process, halving training speed.
    batches = tf.data.Dataset.range(count).map(tf.autograph.experimental.do_not_convert(tensors))
    # The autotuner's thread sleeps for up to a minute, and freeing an iterator waits for it.
    options = tf.data.Options()
    options.autotune.enabled = False
    return batches.with_options(options)


def _ends_by_tokens(ascending: np.ndarray, batch_tokens: int) -> Iterator[int]:
    end = 0
    while end < len(ascending):
        lengths = ascending[end : end + batch_tokens]
        padded_sizes = lengths * np.arange(1, len(lengths) + 1)
        end += max(1, int(np.searchsorted(padded_sizes, batch_tokens, side="right")))
        yield end
