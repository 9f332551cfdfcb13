"""Texts as they are scored, and references as users give them."""

import itertools
import unicodedata
from collections.abc import Iterable
from typing import Any

from tfseqgen.data.texts import Texts, as_texts, is_dataset, is_tensor
from tfseqgen.errors import InputError

# For each line, those that it has. A line with none has one blank.
References = list[list[str]]


def cleaned(texts: Texts, name: str) -> list[str]:
    """Return texts in NFC, with single spaces. Line breaks stay, since ROUGE-Lsum goes by them."""

    def clean(text: str) -> str:
        lines = (" ".join(line.split()) for line in unicodedata.normalize("NFC", text).split("\n"))
        return "\n".join(filter(None, lines))

    return [clean(text) for text in as_texts(texts, name)]


def reference_sets(references: Any, count: int) -> list[list[str]]:
    """Return a list of cleaned sets of references, from one set for `count` lines or several."""
    if references is None:
        return []
    if isinstance(references, str) or is_dataset(references) or is_tensor(references):
        return [cleaned(references, "references")]
    items = list(references)
    if not items or isinstance(items[0], str | bytes) or not isinstance(items[0], Iterable):
        return [cleaned(items, "references")]
    sets = []
    for texts in items:
        if isinstance(texts, list | tuple):
            texts = ["" if text is None else text for text in texts]
        sets.append(cleaned(texts, "references"))
    if len(sets) == count and len(sets[0]) != count:
        raise InputError(
            "references must be a list of sets, each with one text for every output; "
            "for a list for each output, pass list(zip(*references))"
        )
    return sets


def by_line(sets: list[list[str]]) -> References:
    """Turn sets of references into each line's references.

    A blank is dropped: as a reference of length 0, it would lift BLEU's brevity penalty.
    """
    return [[*filter(None, line)] or [""] for line in zip(*sets, strict=True)]


def as_sets(references: References) -> list[list[Any]]:
    """Turn each line's references into sacreBLEU's sets, with None where a line has no more."""
    return [list(texts) for texts in itertools.zip_longest(*references)]
