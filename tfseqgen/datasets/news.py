"""Generated news, with made-up names of towns that seldom come twice."""

import random

from tfseqgen.errors import require_count

_ACTORS = ("farmers", "students", "engineers", "nurses", "volunteers", "builders", "fishermen")
_ACTIONS = ("open", "repair", "close", "sell", "rebuild", "inspect", "paint")
_THINGS = ("bridge", "school", "harbour", "market", "library", "tunnel", "station", "theatre")
_FORMS = (
    "the {0} of {1} are going to {2} the old {3} , officials said on {4} .",
    "a group of {0} from {1} will {2} their {3} , it was reported on {4} .",
    "some {0} in {1} have agreed to {2} a {3} , according to a report on {4} .",
)
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday")


def news(count: int = 2000, *, seed: int = 0) -> tuple[list[str], list[str]]:
    """Generate sentences of news, and their headlines.

    >>> [len(headline.split()) for headline in news(2)[1]]
    [4, 4]
    """
    choice = random.Random(seed).choice
    sentences, headlines = [], []
    for _ in range(require_count("count", count)):
        town = "".join(choice("bdklmnrstv") + choice("aeiou") for _ in range(4))
        words = (choice(_ACTORS), town, choice(_ACTIONS), choice(_THINGS))
        sentences.append(choice(_FORMS).format(*words, choice(_DAYS)))
        headlines.append(" ".join(words))
    return sentences, headlines
