"""Sentences of a small grammar, so that a program can say whether a sample is valid."""

import random

from tfseqgen.errors import require_count

_ADJECTIVES = ("old", "young", "quiet", "brave")
_NOUNS = {"singular": ("dog", "cat", "bird", "fox"), "plural": ("dogs", "cats", "birds", "foxes")}
_ANY_NOUN = _NOUNS["singular"] + _NOUNS["plural"]
_PLACES = ("near", "behind", "beside")
_VERBS = {"singular": ("runs", "sleeps", "sings"), "plural": ("run", "sleep", "sing")}
_ADVERBS = ("today", "often", "again")
# The verb agrees with the subject, four words before it, and not with the noun beside it.
_PATTERNS = [
    [["the"], _ADJECTIVES, _NOUNS[number], _PLACES, ["the"], _ANY_NOUN, _VERBS[number], _ADVERBS]
    for number in _NOUNS
]


def grammar(count: int = 4000, *, seed: int = 0) -> list[str]:
    """Generate random sentences of 8 words, out of the 6,912 that a grammar of 25 words allows.

    >>> is_grammatical(grammar(1)[0])
    True
    """
    rng = random.Random(seed)
    return [
        " ".join(map(rng.choice, rng.choice(_PATTERNS)))
        for _ in range(require_count("count", count))
    ]


def is_grammatical(text: str) -> bool:
    """Whether `grammar` could have written the text.

    >>> [is_grammatical(f"the old dog near the cats {verb} often") for verb in ("runs", "run")]
    [True, False]
    """
    words = text.split()
    return any(
        len(words) == len(pattern)
        and all(x in slot for x, slot in zip(words, pattern, strict=True))
        for pattern in _PATTERNS
    )
