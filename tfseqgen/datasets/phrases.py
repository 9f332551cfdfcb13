"""Generated translations, whose words are known to belong together."""

import random

from tfseqgen.errors import require_count


def _entries(text: str) -> list[list[str]]:
    return [entry.split("/") for entry in text.split()]


_ARTICLES = _entries("the/le a/un my/mon this/ce")
_NOUNS = _entries(
    "dog/chien cat/chat horse/cheval wolf/loup rabbit/lapin king/roi baker/boulanger fox/renard "
    "sailor/marin farmer/fermier neighbour/voisin doctor/médecin duck/canard boy/garçon"
)
_ADJECTIVES = _entries(
    "black/noir tired/fatigué sad/triste clever/malin hungry/affamé shy/timide happy/heureux"
)
_VERBS = _entries(
    "sees/voit follows/suit helps/aide finds/trouve hears/entend calls/appelle wakes/réveille"
)
_TIMES = _entries("today/aujourd'hui now/maintenant sometimes/parfois")


def phrases(count: int = 2000, *, seed: int = 0) -> tuple[list[str], list[str]]:
    """Generate English sentences and their French: word for word, but adjectives follow nouns.

    >>> [len(side) for side in phrases(3)]
    [3, 3]
    """
    rng = random.Random(seed)
    sources: list[str] = []
    targets: list[str] = []
    for _ in range(require_count("count", count)):
        subject = _noun_phrase(rng)
        verb = rng.choice(_VERBS)
        thing = _noun_phrase(rng)
        time = rng.sample(_TIMES, rng.randrange(2))
        for side, texts in enumerate((sources, targets)):
            entries = [*subject[side], verb, *thing[side], *time]
            texts.append(" ".join([*(entry[side] for entry in entries), "."]))
    return sources, targets


def _noun_phrase(rng: random.Random) -> tuple[list[list[str]], list[list[str]]]:
    article, noun = rng.choice(_ARTICLES), rng.choice(_NOUNS)
    adjectives = rng.sample(_ADJECTIVES, rng.randrange(2))
    return [article, *adjectives, noun], [article, noun, *adjectives]
