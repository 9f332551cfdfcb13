"""Pairs made from a corpus that teach a model to write the slots of its source.

A corpus may have few names, and no URL. So a word that both sides of a pair share becomes a
placeholder on both, which a `PassThroughTokenizer` then gives a slot.
"""

import collections
import random
from collections.abc import Iterable, Mapping, Sequence

import regex

from tfseqgen.tokenizers.known_words import NUMBER, SPAN, Pair, sample_pairs

_MOST_REPEATS = 5
_SMALL_CORPUS = 20_000
_SHORTEST_WORD = 4  # A shorter one that two languages share is seldom the same word.
_SHORTEST_NAME = 3
_LAST_MARKS = regex.compile(r"\s*\p{Terminal_Punctuation}*$")

# The evidence that a number word needs.
_FEWEST_TEXTS = 3
_FEWEST_PAIRS = 20  # A rare word may just have stood beside a year.
_LEAST_DICE = 0.6


def slot_examples(
    sources: Sequence[str], targets: Sequence[str], *, is_translation: bool, seed: int
) -> list[Pair]:
    """Make extra training pairs in which shared words are placeholders.

    They number up to a ninth of the corpus, or half of a small one, and at most 22,000.

    Args:
        is_translation: whether anything added to a source belongs in its target too.
    """
    pairs, rng = sample_pairs(sources, targets), random.Random(seed)
    size = max(len(pairs), min(_MOST_REPEATS * len(pairs), _SMALL_CORPUS))

    def draw(usable: Sequence[Pair], share: float) -> list[Pair]:
        count = min(round(share * size), _MOST_REPEATS * len(usable))
        return rng.choices(usable, k=count)

    shared = [(pair, _shared(pair)) for pair in pairs]
    with_names = [pair for pair, words in shared if any(word[0].isupper() for word in words)]
    with_numbers = [pair for pair, words in shared if any(map(NUMBER.fullmatch, words))]
    chosen = draw(with_names, 0.03) + draw(with_numbers, 0.015)
    made = [_with_placeholders(pair, lower_case_too=False) for pair in chosen]
    if is_translation:
        with_words = [pair for pair, words in shared if any(map(str.islower, words))]
        made += [_with_placeholders(pair, lower_case_too=True) for pair in draw(with_words, 0.01)]
        made += draw(_with_counts_as_placeholders(pairs), 0.025)
        made += [_with_additions(pair, rng) for pair in draw(pairs, 0.03)]
    return made


def _shared(pair: Pair) -> list[str]:
    """Return the numbers and the longer words that both sides of a pair hold."""
    source, target = map(SPAN.findall, pair)
    return [word for word in dict.fromkeys(source) if word in target and _is_distinctive(word)]


def _is_distinctive(word: str) -> bool:
    if word[0].isdigit():
        return True
    return len(word) >= (_SHORTEST_NAME if word[0].isupper() else _SHORTEST_WORD)


def _with_placeholders(pair: Pair, *, lower_case_too: bool) -> Pair:
    words = [word for word in _shared(pair) if lower_case_too or not word.islower()]
    new = {word: f"{{{word}}}" for word in words if word[0].isalnum()}
    return _replaced(pair[0], new), _replaced(pair[1], new)


def _with_counts_as_placeholders(pairs: Sequence[Pair]) -> list[Pair]:
    """Make pairs with a placeholder for a number word, since few pairs have a count in digits."""
    words, made = number_words(pairs), []
    for source, target in pairs:
        for word in SPAN.findall(source):
            if word in words and SPAN.findall(target).count(words[word]) == 1:
                made.append(
                    (_replaced(source, {word: "{n}"}), _replaced(target, {words[word]: "{n}"}))
                )
                break
    return made


def _replaced(text: str, new: Mapping[str, str]) -> str:
    return SPAN.sub(lambda match: new.get(match[0], match[0]), text)


def _with_additions(pair: Pair, rng: random.Random) -> Pair:
    """Add the same placeholders, at the same places, to both sides of a pair."""
    for number in range(rng.choice([1, 1, 1, 2, 3])):
        item = rng.choice(["{%d}"] * 5 + ["({%d})"]) % number
        place = rng.choice(["start", "end", "before the last mark", "for the last mark"])
        if place == "start":
            item += rng.choice(["", ":", ","])
        pair = _added(pair[0], item, place), _added(pair[1], item, place)
    return pair


def _added(text: str, item: str, place: str) -> str:
    if place == "start":
        return f"{item} {text}"
    if place == "end":
        return f"{text} {item}"
    body = _LAST_MARKS.sub("", text)
    marks = text[len(body) :] if place == "before the last mark" else ""
    return f"{body} {item}{marks}"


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
