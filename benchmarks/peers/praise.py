"""A reward that costs next to nothing, for both sides of `tuning_speed.py`."""

import re

WORDS = {"good", "great", "best", "love", "nice", "well", "amazing", "happy", "very", "like"}


def praise(completions, **columns):
    found = (WORDS & set(re.findall(r"\w+", text.lower())) for text in completions)
    return [min(len(words), 3) / 3 for words in found]
