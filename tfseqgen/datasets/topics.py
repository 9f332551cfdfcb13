"""Generated running text, in which a few words have two senses."""

import random

from tfseqgen.errors import require_count

_TOPICS = (
    "bank river shore stream water mud reeds boat fish flood bridge",
    "bank lender loan money credit account interest cash mortgage debt fund",
    "bat cave owl night wings moth insects forest nest dusk fur",
    "bat ball glove pitcher game inning team score helmet coach field",
    "spring summer autumn winter season blossom rain weather sunshine frost warmth",
    "spring coil steel lever bolt gear metal engine wheel screw piston",
)
_FILLERS = ("the", "a", "and", "of", "with", "near")


def topics(count: int = 5000, *, seed: int = 0) -> list[str]:
    """Generate lines of words from one topic each. "bank", "bat" and "spring" belong to two topics.

    >>> len(topics(3))
    3
    """
    rng = random.Random(seed)
    lines = []
    for _ in range(require_count("count", count)):
        words = rng.sample(rng.choice(_TOPICS).split(), rng.randint(3, 6))
        lines.append(" ".join(f"{rng.choice(_FILLERS)} {word}" for word in words) + " .")
    return lines
