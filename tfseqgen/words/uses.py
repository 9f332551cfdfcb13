"""Finding the uses of one word in running text."""

import heapq
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from tfseqgen.data.streams import LINE_END, word_blocks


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


def _uses(texts: Any, is_the_word: Callable, radius: int) -> Iterator[Excerpt]:
    for words in word_blocks(texts):
        distinct = list(set(words) - {LINE_END})
        marks = is_the_word(tf.constant(distinct, tf.string)).numpy()
        spellings = {word for word, mark in zip(distinct, marks, strict=True) if mark}
        for place in (place for place, word in enumerate(words) if word in spellings):
            before = " ".join(words[max(place - radius, 0) : place]).rpartition(LINE_END)[2].split()
            rest = " ".join(words[place : place + radius + 1]).partition(LINE_END)[0].split()
            yield Excerpt(" ".join(before + rest), len(before))
