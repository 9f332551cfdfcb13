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
_FREQUENT_COUNT = 20
_LEAST_CORRELATION = 0.6


def sample_pairs(sources: Sequence[str], targets: Sequence[str]) -> list[Pair]:
    """Return up to 200,000 pairs, evenly spaced over the corpus."""
    rows = np.linspace(0, len(sources) - 1, min(len(sources), _MOST_PAIRS)).astype(np.int64)
    return list(zip(pick(sources, rows), pick(targets, rows), strict=True))


def names_and_known_words(pairs: Iterable[Pair]) -> tuple[list[str], list[str]]:
    """Return the sources' names, and the words that a network should read, in their usual case.

    A name is mostly copied. A frequent one is read all the same, since its gender can be learned.
    """
    counts, copied, not_first = (collections.Counter[str]() for _ in range(3))
    for source, target in pairs:
        in_source, in_target = _spans(source), set(_spans(target))
        counts.update(in_source)
        copied.update(span for span in in_source if span in in_target)
        not_first.update(in_source[1:])  # A first word has a capital in any case.

    def is_known(word: str) -> bool:
        return word.islower() or counts[word] >= _FREQUENT_COUNT or copied[word] < counts[word] / 2

    words = [word for word in counts if _WORD.fullmatch(word)]
    words.sort(key=lambda word: (-not_first[word], -counts[word], word))
    names, known = [x for x in words if not is_known(x)], [x for x in words if is_known(x)]
    return without_other_cases(names)[:_MOST_WORDS], without_other_cases(known)[:_MOST_WORDS]


def without_other_cases(words: list[str]) -> list[str]:
    """Return the words, keeping only the first of any that differ only in case."""
    usual: dict[str, str] = {}
    # By TensorFlow's own lower case, which the tokenizer looks words up by.
    for key, word in zip(as_texts(tf.strings.lower([*words, ""], "utf-8")), words, strict=False):
        usual.setdefault(key, word)
    return list(usual.values())


def is_translation(pairs: Sequence[Pair]) -> bool:
    """Whether each target renders all of its source, as a translation or a rewrite does."""
    lengths = np.log1p([[len(source), len(target)] for source, target in _judged_pairs(pairs)])
    if not lengths.std(axis=0).all():
        return False
    return bool(np.corrcoef(lengths.T)[0, 1] >= _LEAST_CORRELATION)


def is_prose(pairs: Sequence[Pair]) -> bool:
    """Whether the pairs are prose. In dates, sums or codes, numbers must not pass through."""
    pairs = _judged_pairs(pairs)
    has_words = [bool(regex.search(r"[\p{Ll}\p{Lo}]", source)) for source, _ in pairs]
    loses_number = [
        any(map(NUMBER.fullmatch, set(_spans(source)) - set(_spans(target))))
        for source, target in pairs
    ]
    return bool(np.mean(has_words) > 0.8 and np.mean(loses_number) < 0.5)


def _spans(text: str) -> list[str]:
    return SPAN.findall(unicodedata.normalize("NFC", text))


def _judged_pairs(pairs: Sequence[Pair]) -> Sequence[Pair]:
    return pairs[:: len(pairs) // _MOST_JUDGED + 1]
