"""Checking and splitting the two corpora of a task without pairs."""

from collections.abc import Sequence

import numpy as np

from tfseqgen.data.holding_out import hold_out
from tfseqgen.data.texts import Texts, without_blanks
from tfseqgen.errors import InputError

DOMAINS = ("a", "b")
OTHER = {"a": "b", "b": "a"}
FEWEST_TEXTS = 20

Corpora = dict[str, Sequence[str]]


def checked_corpora(
    a: Texts, b: Texts, names: tuple[str, str] = ("corpus a", "corpus b")
) -> Corpora:
    """Return the corpora without their blank lines, or raise `InputError` if they cannot work."""
    sides = list(map(without_blanks, (a, b), names))
    for texts, name in zip(sides, names, strict=True):
        if len(texts) < FEWEST_TEXTS:
            problem = f"has only {len(texts)} texts" if texts else "has no text"
            raise InputError(f"{name}: {problem}, and a corpus needs {FEWEST_TEXTS} at the least")
    hashes = (np.fromiter(map(hash, map(str.strip, texts)), np.int64) for texts in sides)
    first, second = map(np.unique, hashes)
    if np.array_equal(first, second):
        raise InputError(
            f"{' and '.join(names)} hold the same texts, so there is no difference to learn"
        )
    return dict(zip(DOMAINS, sides, strict=True))


def split_corpora(corpora: Corpora, most: int) -> tuple[Corpora, dict[str, list[str]]]:
    """Return the training texts and up to `most` held-out ones, each by domain."""
    training, held_out = {}, {}
    for name, texts in corpora.items():
        count = int(np.clip(len(texts) // 20, FEWEST_TEXTS // 4, most))
        (training[name],), (held,) = hold_out(texts, count=count)
        held_out[name] = list(held)
    return training, held_out
