"""Generated chat in which, as in real chat, the commonest reply is a dull one."""

import random

from tfseqgen.errors import require_count

_TOPICS = ("tea", "jazz", "chess", "rain", "soup", "films", "trains", "poetry", "tennis", "maps")
_OPENINGS = ("", "hello , ", "so , ", "tell me , ", "by the way , ", "well , ")
_PROMPTS = ("do you like {} ?", "what about {} ?", "i was thinking of {} .", "we talked of {} .")
_DULL = "i do not know ."
_REPLIES = (
    "do you enjoy {topic} {time} ?",
    "who told you about {topic} {time} ?",
    "my {person} loves {topic} {time} .",
    "{topic} reminds me of my {person} .",
    "ask my {person} about {topic} .",
    "nothing beats {topic} {time} .",
)
_PEOPLE = ("sister", "neighbour", "teacher", "uncle", "friend")
_TIMES = ("on sundays", "in winter", "at night", "after work", "these days")
_DULL_SHARE = 0.25


def small_talk(count: int = 6000, *, seed: int = 0) -> tuple[list[str], list[str]]:
    """Generate prompts and replies.

    A quarter of the replies are "i do not know ."; the rest keep the topic.

    >>> [len(side) for side in small_talk(3)]
    [3, 3]
    """
    rng = random.Random(seed)
    pick = rng.choice
    prompts, replies = [], []
    for _ in range(require_count("count", count)):
        topic = pick(_TOPICS)
        prompts.append(pick(_OPENINGS) + pick(_PROMPTS).format(topic))
        reply = pick(_REPLIES).format(topic=topic, person=pick(_PEOPLE), time=pick(_TIMES))
        replies.append(_DULL if rng.random() < _DULL_SHARE else reply)
    return prompts, replies
