"""Finding the uses of one word in running text, and the topic of each."""

import heapq
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfseqgen.data.streams import LINE_END, word_blocks
from tfseqgen.ops.vectors import unit_length

TOPIC_RADIUS = 20  # Words.
_COMMON_SHARE = 1e-4  # A word with this share of the text counts half (Arora et al., 2017).


class Excerpt(NamedTuple):
    """A word's line, or the part of a long one that is around it."""

    text: str
    position: int


def sample_uses(
    texts: Any, is_the_word: Callable[[tf.Tensor], Any], *, radius: int, most: int
) -> tuple[list[Excerpt], int]:
    """Return at most `most` uses of a word, drawn evenly from all the texts, and how many it has.

    Args:
        is_the_word: marks the word's spellings among some words [words].
        radius: the words to keep on each side.
    """
    generator, count = random.Random(0), 0
    kept: list[tuple[float, Excerpt]] = []
    for use in _uses(texts, is_the_word, radius):
        count += 1
        add = heapq.heappush if len(kept) < most else heapq.heappushpop
        add(kept, (generator.random(), use))
    return [use for _, use in sorted(kept)], count


def topics(model: Any, uses: Sequence[Excerpt]) -> np.ndarray:
    """Return the mean vector of the words around each use, in which rare and near ones count most.

    It reaches further than a posterior, which reads the model's window.
    """
    near = [
        (row, word, 1 - abs(place - position) / (TOPIC_RADIUS + 5))
        for row, (text, position) in enumerate(uses)
        for place, word in enumerate(text.split())
        if 0 < abs(place - position) <= TOPIC_RADIUS
    ]
    if not near:
        return np.zeros((len(uses), model.latent_dim), np.float32)
    rows, words, nearness = zip(*near, strict=True)
    ids, columns = np.unique(model.word_ids(tf.constant(words)), return_inverse=True)
    counts = model.counts.numpy()
    rarity = _COMMON_SHARE / (_COMMON_SHARE + counts[ids] / counts.sum())
    rarity *= np.isin(ids, model.known_ids())
    weights = scipy.sparse.csr_array(
        (nearness * rarity[columns], (rows, columns)), (len(uses), len(ids))
    )
    vectors = model.vectors_at(ids, model.parameters_alone(tf.constant(ids))[0].numpy())
    return unit_length(weights @ vectors).astype(np.float32)


def _uses(texts: Any, is_the_word: Callable, radius: int) -> Iterator[Excerpt]:
    for words, start, stop in _overlapping_blocks(texts, radius):
        distinct = list(set(words) - {LINE_END})
        marks = is_the_word(tf.constant(distinct, tf.string)).numpy()
        spellings = {word for word, mark in zip(distinct, marks, strict=True) if mark}
        for place in (place for place in range(start, stop) if words[place] in spellings):
            before = " ".join(words[max(place - radius, 0) : place]).rpartition(LINE_END)[2].split()
            rest = " ".join(words[place : place + radius + 1]).partition(LINE_END)[0].split()
            yield Excerpt(" ".join(before + rest), len(before))


def _overlapping_blocks(texts: Any, radius: int) -> Iterator[tuple[list[str], int, int]]:
    """Yield some words, and the range of those that are new and have all their neighbours."""
    words: list[str] = []
    start = 0
    for block in word_blocks(texts):
        words += block
        stop = max(len(words) - radius, start)
        yield words, start, stop
        words, start = words[max(stop - radius, 0) :], min(stop, radius)
    yield words, start, len(words)
