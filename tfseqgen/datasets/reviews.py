"""Generated reviews, in two moods."""

import random

from tfseqgen.errors import require_count

_SUBJECTS = {
    "soup bread coffee pasta salad cake": ("stale bland awful", "fresh tasty superb"),
    "waiter owner cook barman manager": ("rude slow careless", "kind quick helpful"),
    "room terrace garden bar kitchen": ("dirty noisy gloomy", "clean quiet bright"),
}
_FORMS = (
    "the {thing} was {quality} .",
    "we found the {thing} very {quality} .",
    "on {day} the {thing} was so {quality} .",
    "i {feeling} this place , the {thing} is {quality} .",
)
_FEELINGS = ("hate", "love")
_DAYS = ("monday", "tuesday", "friday", "saturday", "sunday")


def reviews(count: int = 2000, *, seed: int = 0) -> tuple[list[str], list[str]]:
    """Generate `count` complaints, and as many unrelated words of praise.

    >>> [len(side) for side in reviews(3)]
    [3, 3]
    """
    choice = random.Random(seed).choice

    def review(mood: int) -> str:
        things, qualities = choice(list(_SUBJECTS.items()))
        return choice(_FORMS).format(
            thing=choice(things.split()),
            quality=choice(qualities[mood].split()),
            feeling=_FEELINGS[mood],
            day=choice(_DAYS),
        )

    rows = range(require_count("count", count))
    return [review(0) for _ in rows], [review(1) for _ in rows]
