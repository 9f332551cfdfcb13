"""What is often wrong with a corpus, counted in one pass."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

_ODD_FACTOR = 3
_SMOOTHING = 5  # Characters, added to each length so that short lines seldom count.


class Finding(NamedTuple):
    """How many rows have one kind of problem, and the first of them."""

    rows: int
    first: int | None  # Counted from 1.


@dataclasses.dataclass(frozen=True)
class CorpusReport:
    """Counts of a corpus's duplicate, copied, lopsided and leaked rows.

    Case and spacing are ignored. Nothing is removed from the corpus.

    Attributes:
        findings: by kind. `overlap` counts held-out rows whose source is in the training data too.
        places: what to call each row, in place of its number.
    """

    findings: dict[str, Finding]
    unit: str
    places: Sequence[str] | None = dataclasses.field(default=None, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {kind: finding.rows for kind, finding in self.findings.items()}

    def __str__(self) -> str:
        names = {
            "duplicates": "duplicates",
            "copied": "target the same as the source",
            "odd_ratios": "odd length ratios",
            "overlap": "held out but also trained on",
        }
        parts = []
        for kind, (count, first) in self.findings.items():
            place = ""
            if first:
                name = self.places[first - 1] if self.places else f"{self.unit} {first}"
                place = f" (first {name})"
            parts.append(f"{names[kind]}: {count}{place}")
        return f"Corpus: {'; '.join(parts)}."


def corpus_report(
    sides: Sequence[Sequence[str]],
    rows: np.ndarray,
    *,
    training: Sequence[str],
    held_out: Sequence[str],
    unit: str,
    places: Sequence[str] | None = None,
) -> CorpusReport:
    """Count the usual problems of a corpus.

    Args:
        sides: all that the user gave, whose places in the file are `rows`.
        training, held_out: the first side of each.
    """

    def finding(marks: np.ndarray) -> Finding:
        return Finding(int(marks.sum()), int(rows[marks.argmax()]) + 1 if marks.any() else None)

    hashes = [_hashes(texts) for texts in sides]
    is_repeat = np.ones(len(rows), bool)
    is_repeat[np.unique(hashes[0] * 31 + hashes[-1], return_index=True)[1]] = False
    findings = {"duplicates": finding(is_repeat)}
    if len(sides) == 2:
        source, target = (np.fromiter(map(len, texts), np.float32) + _SMOOTHING for texts in sides)
        ratios = np.log(target / source)
        findings["copied"] = finding(hashes[0] == hashes[1])
        findings["odd_ratios"] = finding(abs(ratios - np.median(ratios)) > np.log(_ODD_FACTOR))
    if len(held_out):
        overlap = np.isin(_hashes(held_out), _hashes(training))
        findings["overlap"] = Finding(int(overlap.sum()), None)
    return CorpusReport(findings, unit, places)


def _hashes(texts: Sequence[str]) -> np.ndarray:
    return np.fromiter((hash(" ".join(text.casefold().split())) for text in texts), np.int64)
