"""Running text as ids in a temporary file, and its batches for a skip-gram."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Arrays
from tfseqgen.data.examples import Examples
from tfseqgen.data.ids import END_ID, PADDING_ID
from tfseqgen.data.spool import Spool
from tfseqgen.data.streams import LINE_END, word_blocks

_SPAN = 256  # Words. A batch draws spans from all over the corpus.
_IDS_AT_ONCE = 2**21


class IdStream(Examples):
    """A corpus of running text, as word ids in a temporary file.

    One reading gives exact counts, and passes in any order, for 4 bytes of disk a word.

    Args:
        texts: `TextFiles`, a dataset or a list.
        word_ids: from words to their ids. Those that get the padding id are left out.
    """

    description = "running text"

    def __init__(self, texts: Any, word_ids: Callable, vocabulary_size: int) -> None:
        self._ids = Spool(np.int32)
        self.counts = np.zeros(vocabulary_size, np.int64)
        self.has_neighbours = False
        for words in word_blocks(texts):
            distinct = list(set(words))
            distinct_ids = word_ids(tf.constant(distinct)).numpy().tolist()
            id_of = dict(zip(distinct, distinct_ids, strict=True))
            id_of[LINE_END] = END_ID
            ids = np.fromiter(map(id_of.__getitem__, words), np.int32, len(words))
            ids = ids[ids != PADDING_ID]
            self.has_neighbours |= bool(np.any((ids[1:] != END_ID) & (ids[:-1] != END_ID)))
            self.counts += np.bincount(ids, minlength=vocabulary_size)
            self._ids.append(ids)
        self.spans = -(-int(self.counts.sum()) // _SPAN)
        self.counts[END_ID] = 0

    @property
    def inputs(self) -> list[str]:
        return []  # Only the ids are kept.

    def contents(self) -> Iterator[bytes]:
        for start in range(0, self.spans * _SPAN, _IDS_AT_ONCE):
            yield self._ids.view()[start : start + _IDS_AT_ONCE].tobytes()

    def spans_at(self, numbers: np.ndarray) -> list[np.ndarray]:
        """Return these spans' ids, in whole lines unless one is longer than a span.

        Every id is in exactly one span.
        """
        whole, spans = self._ids.view(), []
        for number in numbers:
            ids = whole[_SPAN * number : _SPAN * (number + 2)]
            start = _line_start(ids[:_SPAN]) if number else 0
            spans.append(ids[start : _SPAN + _line_start(ids[_SPAN:])])
        return spans


@dataclasses.dataclass(frozen=True)
class SkipGramBatches:
    """Batches of subsampled running text.

    Each batch has `ids` [words] end to end, and `lines` [words], which tells their lines apart.

    Each word is kept with its probability in `keep`. About `batch_tokens` are left in a batch.
    With `offsets`, `beside` [words, offsets] has the ids that stood there before the subsampling.
    """

    stream: IdStream
    keep: np.ndarray
    batch_tokens: int
    offsets: Sequence[int] = ()
    kind: type[Examples] = IdStream

    def contents(self) -> Iterator[bytes]:
        yield self.keep.tobytes()
        yield from self.stream.contents()

    def __len__(self) -> int:
        kept = self.stream.counts @ self.keep
        return int(np.clip(kept // self.batch_tokens, 1, self.stream.spans))

    def plan(self, shuffler: np.random.Generator | None = None) -> list[tuple[np.ndarray, int]]:
        if shuffler is None:
            spans = np.arange(self.stream.spans)
            shuffler = np.random.default_rng(0)
        else:
            spans = shuffler.permutation(self.stream.spans)
        seeds = shuffler.integers(2**62, size=len(self))
        return list(zip(np.array_split(spans, len(self)), seeds, strict=True))

    def take(self, step: tuple[np.ndarray, int]) -> Arrays:
        spans, seed = step
        ids = np.concatenate([x for span in self.stream.spans_at(spans) for x in (span, [END_ID])])
        is_end = ids == END_ID
        kept = ~is_end & (np.random.default_rng(seed).random(len(ids)) < self.keep[ids])
        lines = 1 + np.cumsum(is_end, dtype=np.int32)
        batch = {"ids": ids[kept].astype(np.int32), "lines": lines[kept]}
        if len(self.offsets):
            # Past either end of the text, a place falls on its last line end.
            places = np.clip(np.flatnonzero(kept)[:, None] + self.offsets, -1, len(ids) - 1)
            is_in_line = (lines[places] == lines[kept, None]) & ~is_end[places]
            batch["beside"] = np.where(is_in_line, ids[places], PADDING_ID).astype(np.int32)
        return batch

    def split(self, batch: Arrays, count: int) -> list[Arrays]:
        """Split a batch between lines, so that every word keeps its neighbours."""
        lines = batch["lines"]
        if not lines.size:
            return [batch]
        starts = np.searchsorted(lines, lines[np.arange(count) * len(lines) // count])
        bounds = itertools.pairwise([*np.unique(starts), len(lines)])
        return [{name: x[start:end] for name, x in batch.items()} for start, end in bounds]


def keep_probabilities(counts: np.ndarray, threshold: float | None) -> np.ndarray:
    """Return word2vec's chance of keeping each word: sqrt(t / f) + t / f, for its share f.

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
