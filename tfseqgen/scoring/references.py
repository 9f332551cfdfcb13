"""Texts as they are scored, and their references: by line, or those of all a source's rows."""

import dataclasses
import itertools
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeVar

from tfseqgen.data.texts import Texts, as_texts, is_dataset, is_tensor
from tfseqgen.errors import InputError, InputWarning

# For each line, those that it has. A line with none has one blank.
References = list[list[str]]
Item = TypeVar("Item")


def cleaned(texts: Texts, name: str) -> list[str]:
    """Return texts in NFC, with single spaces. Line breaks stay, since ROUGE-Lsum goes by them."""

    def clean(text: str) -> str:
        lines = (" ".join(line.split()) for line in unicodedata.normalize("NFC", text).split("\n"))
        return "\n".join(filter(None, lines))

    return [clean(text) for text in as_texts(texts, name)]


def reference_sets(references: Any, count: int) -> list[list[str]]:
    """Return a list of sets of references, from one set for `count` lines or several."""
    if references is None:
        return []
    if isinstance(references, str) or is_dataset(references) or is_tensor(references):
        return [as_texts(references, "references")]
    items = list(references)
    if not items or isinstance(items[0], str | bytes) or not isinstance(items[0], Iterable):
        return [as_texts(items, "references")]
    sets = []
    for texts in items:
        if isinstance(texts, list | tuple):
            texts = ["" if text is None else text for text in texts]
        sets.append(as_texts(texts, "references"))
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
    return [[*filter(str.strip, line)] or [""] for line in zip(*sets, strict=True)]


def as_sets(references: References) -> list[list[Any]]:
    """Turn each line's references into sacreBLEU's sets, with None where a line has no more."""
    return [list(texts) for texts in itertools.zip_longest(*references)]


def rows_by_source(sources: Sequence[str]) -> list[list[int]]:
    """Return the row numbers of each distinct source, in the order of their first rows.

    >>> rows_by_source(["a", "b", "a "])
    [[0, 2], [1]]
    """
    rows_of: dict[str, list[int]] = {}
    for row, source in enumerate(sources):
        rows_of.setdefault(source.strip(), []).append(row)
    return list(rows_of.values())


@dataclasses.dataclass(frozen=True)
class SourceGroups:
    """The distinct sources that can be scored, each with all its references.

    Attributes:
        rows: the row numbers of every distinct source, scored or not.
        scored: the indices in `rows` of the sources that are not blank and have a reference.
        references: those of each scored source.
        reference_rows: the row number of each of those references.
    """

    rows: list[list[int]]
    scored: list[int]
    references: References
    reference_rows: list[list[int]]

    @classmethod
    def of(cls, sources: Sequence[str], reference_sets: Sequence[Sequence[str]]) -> Self:
        """Group the rows, and warn of those that are left out because a side is blank."""
        by_row = [
            [text for text in texts if text.strip()] if source.strip() else []
            for source, *texts in zip(sources, *reference_sets, strict=True)
        ]
        if not any(by_row):
            raise InputError("no row has both a source and a reference")
        if blank := by_row.count([]):
            warnings.warn(f"left out {blank} rows with a blank side", InputWarning, stacklevel=3)
        rows = rows_by_source(sources)
        references = [[text for row in group for text in by_row[row]] for group in rows]
        scored = [index for index, texts in enumerate(references) if texts]
        places = [[row for row in rows[index] for _ in by_row[row]] for index in scored]
        return cls(rows, scored, [references[index] for index in scored], places)

    def select(self, items: Sequence[Item], name: str) -> list[Item]:
        """Return an item for each scored source, given one for each row or each distinct source.

        Of the items in a source's several rows, the first counts.
        """
        row_count = sum(map(len, self.rows))
        if len(items) == row_count:
            return [items[self.rows[index][0]] for index in self.scored]
        if len(items) == len(self.rows):
            return [items[index] for index in self.scored]
        raise InputError(
            f"{name}: has {len(items)} lines, but the references have {row_count} rows and "
            f"{len(self.rows)} distinct sources"
        )
