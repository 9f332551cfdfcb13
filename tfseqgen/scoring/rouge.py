"""ROUGE (Lin, 2004), in any script."""

import collections
import unicodedata

import regex

from tfseqgen.errors import require_choice
from tfseqgen.text.scripts import UNSPACED

VARIANTS = ("1", "2", "L")
_WORD = regex.compile(
    rf"{UNSPACED}\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}]+",
    regex.VERSION1,
)


def rouge(output: str, reference: str, *, variant: str = "L") -> float:
    """The F-measure, from 0 to 1, of shared words ("1"), word pairs ("2") or the longest common
    subsequence ("L"). Case and punctuation are ignored, and words are not stemmed.

    >>> rouge("The cat sat.", "the cat ran off", variant="1")
    0.5714285714285714
    """
    variant = require_choice("variant", str(variant).upper(), VARIANTS)
    ours, theirs = _words(output), _words(reference)
    if variant == "L":
        shared, total = _common_subsequence(ours, theirs), len(ours) + len(theirs)
    else:
        first, second = ngram_counts(ours, int(variant)), ngram_counts(theirs, int(variant))
        shared, total = (first & second).total(), first.total() + second.total()
    return 2 * shared / total if total else 0.0


def ngram_counts(words: list[str], order: int) -> collections.Counter[tuple[str, ...]]:
    return collections.Counter(zip(*(words[start:] for start in range(order)), strict=False))


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFC", text.lower()))


def _common_subsequence(first: list[str], second: list[str]) -> int:
    """Its length, with a whole row of the usual table held in the bits of one integer."""
    places: dict[str, int] = collections.defaultdict(int)
    for position, word in enumerate(first):
        places[word] |= 1 << position
    row = everything = (1 << len(first)) - 1
    for word in second:
        matches = row & places[word]
        row = ((row + matches) | (row - matches)) & everything
    return len(first) - row.bit_count()
