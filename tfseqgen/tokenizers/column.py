"""One side of a corpus as token ids, ready to be batched."""

import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Arrays
from tfseqgen.data.id_rows import IdRows
from tfseqgen.data.ids import END_ID
from tfseqgen.data.texts import pick
from tfseqgen.errors import InputWarning
from tfseqgen.tokenizers.tokenizer import Tokenizer, chunks


class CutWarning(InputWarning):
    """Texts were longer than the model's limit."""


def terminate(ids: tf.RaggedTensor, max_length: int) -> tf.RaggedTensor:
    """Add the end token and cut to `max_length`. A row that fills the limit has no end token."""
    return tf.concat([ids, tf.fill([ids.nrows(), 1], END_ID)], axis=1)[:, :max_length]


def warn_of_cuts(name: str, lengths: np.ndarray, max_length: int, lines_before: int = 0) -> None:
    """Warn of how many texts, of these `lengths` in tokens, are longer than `max_length`."""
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
        """Tokenize texts, add the end token, and cut each to `max_length`, with a warning."""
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
        """Make a column from the texts' ids, which come one chunk of texts at a time."""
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
