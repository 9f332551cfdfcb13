"""Rows that share a source are one item to score, whose references are those of all the rows."""

import dataclasses
import itertools
import warnings
from collections.abc import Sequence
from typing import Self, TypeVar

from tfseqgen.errors import InputError, InputWarning
from tfseqgen.scoring.references import References

Item = TypeVar("Item")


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
    """

    rows: list[list[int]]
    scored: list[int]
    references: References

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
        return cls(rows, scored, [references[index] for index in scored])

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

    def reference_sets(self) -> list[list[str]]:
        """Return the references as sets with a text for each source, blank where it has no more."""
        return [list(texts) for texts in itertools.zip_longest(*self.references, fillvalue="")]
