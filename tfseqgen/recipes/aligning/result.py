"""What `align` returns."""

import dataclasses
from typing import Any

from tfseqgen.alignment.alignment_model import AlignmentModel
from tfseqgen.alignment.links import Alignment
from tfseqgen.results.result import Result


@dataclasses.dataclass(frozen=True)
class AlignedPair:
    """One pair's `alignment`, and its target's `tags` if any were projected."""

    alignment: Alignment
    tags: list[str] | None
    shows_confidence: bool

    def __str__(self) -> str:
        if self.tags is not None:
            return " ".join(self.tags)
        return self.alignment.pharaoh(confidence=self.shows_confidence)

    def to_dict(self) -> dict[str, Any]:
        links = sorted(self.alignment.links)
        confidences = [round(float(self.alignment.posterior[link]), 4) for link in links]
        tags = {} if self.tags is None else {"tags": self.tags}
        return {"links": links, "confidences": confidences, **tags}


@dataclasses.dataclass(frozen=True)
class AlignResult:
    """What `align` returns. `print` gives the command's lines, and then any scores.

    Attributes:
        model: the aligner that was trained or loaded.
        pairs: for each pair, its `alignment`, and with `tags` its target's `tags`.
        comparison: with `gold`, the scores that `evaluation.compare_alignments` gives.
    """

    model: AlignmentModel
    pairs: list[AlignedPair] = dataclasses.field(repr=False)
    comparison: Result | None = dataclasses.field(repr=False)

    def __str__(self) -> str:
        scores = [] if self.comparison is None else [self.comparison]
        return "\n".join(map(str, [*self.pairs, *scores]))

    def to_dict(self) -> dict[str, Any]:
        pairs = {"pairs": [pair.to_dict() for pair in self.pairs]} if self.pairs else {}
        return pairs | ({} if self.comparison is None else self.comparison.to_dict())
