"""Running text as ids in a temporary file, and its batches for a skip-gram."""

import dataclasses
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.text.batching import planned_dataset
from tfseqgen.text.streams import LINE_END, word_blocks
from tfseqgen.text.tokenizer import END_ID, PADDING_ID

_SPAN = 256  # Words. A batch draws spans from all over the corpus.


class IdStream:
    """One reading gives exact counts, and passes in any order, for 4 bytes of disk a word.

    Args:
        texts: `TextFiles`, a dataset or a list.
        word_ids: from words to their ids. Those that get the padding id are left out.
    """

    def __init__(self, texts: Any, word_ids: Callable, vocabulary_size: int) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)
        self.counts = np.zeros(vocabulary_size, np.int64)
        self.has_neighbours = False
        for words in word_blocks(texts):
            distinct = list(set(words))
            id_of = dict(
                zip(distinct, word_ids(tf.constant(distinct)).numpy().tolist(), strict=True)
            )
            id_of[LINE_END] = END_ID
            ids = np.fromiter(map(id_of.__getitem__, words), np.int32, len(words))
            ids = ids[ids != PADDING_ID]
            self.has_neighbours |= bool(np.any((ids[1:] != END_ID) & (ids[:-1] != END_ID)))
            self.counts += np.bincount(ids, minlength=vocabulary_size)
            self._file.write(ids.tobytes())
        self.spans = -(-int(self.counts.sum()) // _SPAN)
        self.counts[END_ID] = 0

    def span(self, number: int) -> np.ndarray:
        """Whole lines, unless one is longer than a span. Every id is in exactly one span."""
        with self._lock:
            self._file.seek(4 * _SPAN * number)
            ids = np.frombuffer(self._file.read(8 * _SPAN), np.int32)
        return ids[_line_start(ids[:_SPAN]) if number else 0 : _SPAN + _line_start(ids[_SPAN:])]


@dataclasses.dataclass(frozen=True)
class SkipGramBatches:
    """Each batch has `ids` [words] end to end, and `lines` [words], which tells their lines apart.

    Each word is kept with its probability in `keep`. About `batch_tokens` are left in a batch.
    """

    stream: IdStream
    keep: np.ndarray
    batch_tokens: int

    def __len__(self) -> int:
        kept = self.stream.counts @ self.keep
        return int(np.clip(kept // self.batch_tokens, 1, self.stream.spans))

    def dataset(self, shuffler: np.random.Generator | None = None) -> tf.data.Dataset:
        def plan() -> list[tuple[np.ndarray, int]]:
            generator = shuffler or np.random.default_rng(0)
            spans = (shuffler.permutation if shuffler else np.arange)(self.stream.spans)
            seeds = generator.integers(2**62, size=len(self))
            return list(zip(np.array_split(spans, len(self)), seeds, strict=True))

        return planned_dataset(len(self), plan, self.take, (np.arange(1), 0)).prefetch(2)

    def take(self, step: tuple[np.ndarray, int]) -> dict[str, np.ndarray]:
        spans, seed = step
        ids = np.concatenate([x for span in spans for x in (self.stream.span(span), [END_ID])])
        is_end = ids == END_ID
        kept = ~is_end & (np.random.default_rng(seed).random(len(ids)) < self.keep[ids])
        lines = 1 + np.cumsum(is_end, dtype=np.int32)
        return {"ids": ids[kept].astype(np.int32), "lines": lines[kept]}


def keep_probabilities(counts: np.ndarray, threshold: float | None) -> np.ndarray:
    """word2vec's subsampling: sqrt(t / f) + t / f for a word whose share of the text is f.

    t is never under the mean share, or a small vocabulary would lose nearly all its text.
    """
    if not threshold:
        return np.ones(len(counts))
    threshold = max(threshold, 1 / np.count_nonzero(counts))
    ratio = threshold * counts.sum() / np.maximum(counts, 1)
    return np.minimum(np.sqrt(ratio) + ratio, 1.0)


def _line_start(ids: np.ndarray) -> int:
    ends = np.flatnonzero(ids == END_ID)
    return int(ends[0]) + 1 if ends.size else 0
