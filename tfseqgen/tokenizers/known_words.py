"""What a corpus of pairs shows about copying."""

import collections
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import regex
import tensorflow as tf

from tfseqgen.data.texts import as_texts, pick
from tfseqgen.tokenizers import spans

Pair = tuple[str, str]

SPAN = regex.compile(spans.SPAN)
_WORD = regex.compile(spans.WORD)
NUMBER = regex.compile(spans.NUMBER)
_MOST_PAIRS = 200_000
_MOST_JUDGED = 5000
_MOST_WORDS = 200_000
_OFTEN = 20
_LEAST_CORRELATION = 0.6


def sample_pairs(sources: Sequence[str], targets: Sequence[str]) -> list[Pair]:
    """Up to 200,000, from all over the corpus."""
    rows = np.linspace(0, len(sources) - 1, min(len(sources), _MOST_PAIRS)).astype(np.int64)
    return list(zip(pick(sources, rows), pick(targets, rows), strict=True))


def known_words(pairs: Iterable[Pair]) -> list[str]:
    """The sources' words that a network should read, each in its usual case.

    A name that is mostly copied is left out unless it is frequent, and its gender can be learned.
    """
    seen, copied, inside = (collections.Counter[str]() for _ in range(3))
    for source, target in pairs:
        found, in_target = _spans(source), set(_spans(target))
        seen.update(found)
        copied.update(span for span in found if span in in_target)
        inside.update(found[1:])  # A first word has a capital in any case.

    def is_known(word: str) -> bool:
        return word.islower() or seen[word] >= _OFTEN or copied[word] < seen[word] / 2

    words = [word for word in seen if _WORD.fullmatch(word) and is_known(word)]
    words.sort(key=lambda word: (-inside[word], -seen[word], word))
    return without_other_cases(words)[:_MOST_WORDS]


def without_other_cases(words: list[str]) -> list[str]:
    """Of those that differ only in case, the first."""
    usual: dict[str, str] = {}
    # By TensorFlow's own lower case, which the tokenizer looks words up by.
    for key, word in zip(as_texts(tf.strings.lower([*words, ""], "utf-8")), words, strict=False):
        usual.setdefault(key, word)
    return list(usual.values())


def is_translation(pairs: Sequence[Pair]) -> bool:
    """Whether each target renders all of its source, as a translation or a rewrite does."""
    lengths = np.log1p([[len(source), len(target)] for source, target in _some(pairs)])
    if not lengths.std(axis=0).all():
        return False
    return bool(np.corrcoef(lengths.T)[0, 1] >= _LEAST_CORRELATION)


def is_prose(pairs: Sequence[Pair]) -> bool:
    """And not dates, sums or codes, where the task is to rewrite what would pass through."""
    pairs = _some(pairs)
    has_words = [bool(regex.search(r"[\p{Ll}\p{Lo}]", source)) for source, _ in pairs]
    loses_number = [
        any(map(NUMBER.fullmatch, set(_spans(source)) - set(_spans(target))))
        for source, target in pairs
    ]
    return bool(np.mean(has_words) > 0.8 and np.mean(loses_number) < 0.5)


def _spans(text: str) -> list[str]:
    return SPAN.findall(unicodedata.normalize("NFC", text))


def _some(pairs: Sequence[Pair]) -> Sequence[Pair]:
    return pairs[:: len(pairs) // _MOST_JUDGED + 1]
