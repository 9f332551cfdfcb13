"""The words for numbers in two languages, found in a corpus of translations."""

import collections
from collections.abc import Iterable, Sequence

from tfseqgen.tokenizers.known_words import SPAN, Pair

_FEWEST_TEXTS = 3
_FEWEST_PAIRS = 20  # A rare word may just have stood beside a year.
_LEAST_DICE = 0.6


def number_words(pairs: Sequence[Pair]) -> dict[str, str]:
    """Find the translations of number words, such as {"three": "trois"}.

    The evidence is pairs in which "3" became "trois", or "three" became "3".
    """
    counts = [collections.Counter[str]() for _ in range(2)]
    beside_digits: list[dict[str, list[set[str]]]] = [
        collections.defaultdict(list) for _ in range(2)
    ]
    for pair in pairs:
        sides = _words(pair)
        for side, words in enumerate(sides):
            counts[side].update(words)
            for number in sides[1 - side] - words:
                if number.isdecimal() and number not in ("0", "1"):  # One is often an article.
                    beside_digits[side][number].append(words)
    wanted = [
        {_most_telling(texts, counts[side]) for texts in beside_digits[side].values()}
        for side in range(2)
    ]

    together = collections.Counter[tuple[str, str]]()
    for source, target in map(_words, pairs):
        together.update(
            {*_all_pairs(source & wanted[0], target), *_all_pairs(source, target & wanted[1])}
        )
    return {
        source: target
        for (source, target), count in sorted(together.items())
        if source.islower()
        and count >= _FEWEST_PAIRS
        and 2 * count >= _LEAST_DICE * (counts[0][source] + counts[1][target])
    }


def _words(pair: Pair) -> list[set[str]]:
    return [set(SPAN.findall(text)) for text in pair]


def _most_telling(texts: list[set[str]], counts: collections.Counter[str]) -> str:
    """Return the word that most of these texts have, and few others."""
    counts_here = collections.Counter(word for words in texts for word in sorted(words))
    usual = [
        word for word, count in counts_here.items() if count >= max(_FEWEST_TEXTS, 0.6 * len(texts))
    ]
    return min(usual, key=counts.__getitem__, default="")


def _all_pairs(sources: Iterable[str], targets: set[str]) -> list[tuple[str, str]]:
    return [(source, target) for source in sources for target in targets]
