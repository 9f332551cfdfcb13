"""What a system's outputs answer, and how a function of `Samples` scores them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from tfseqgen.generation.samples import Samples, masked_scores
from tfseqgen.scoring.metric_names import Metric
from tfseqgen.scoring.references import References, SourceGroups

Columns = Mapping[str, Sequence[Any]]


@dataclasses.dataclass(frozen=True)
class Cases:
    """Each line's source, references and table cells, with the texts as the user gave them.

    Attributes:
        references: empty if there are none.
        columns: the cells of a table, by row.
        rows: the row of each of a line's references, if line n is not simply row n.
    """

    sources: list[str] | None = None
    references: References = dataclasses.field(default_factory=list)
    columns: Columns = dataclasses.field(default_factory=dict)
    rows: list[list[int]] | None = None

    @classmethod
    def of_groups(cls, groups: SourceGroups, sources: list[str], columns: Columns) -> Self:
        """Return a case for each distinct source that can be scored."""
        distinct = groups.select(sources, "sources")
        return cls(distinct, groups.references, columns, groups.reference_rows)

    def without_first_references(self) -> Self:
        rows = self.rows and [line[1:] for line in self.rows]
        return dataclasses.replace(self, references=[x[1:] for x in self.references], rows=rows)

    def scores(self, metric: Metric, outputs: list[str]) -> np.ma.MaskedArray:
        """Return each output's score by a metric's function, against its best reference.

        It is masked if the function gave the output none.
        """
        assert metric.function is not None
        counts = [len(line) for line in self.references] or [1] * len(outputs)
        lines = np.repeat(np.arange(len(outputs)), counts).tolist()
        rows = lines if self.rows is None else [row for line in self.rows for row in line]
        samples = Samples(
            outputs=[outputs[line] for line in lines],
            sources=None if self.sources is None else [self.sources[line] for line in lines],
            references=[text for line in self.references for text in line] or None,
            columns={name: [cells[row] for row in rows] for name, cells in self.columns.items()},
        )
        scores = masked_scores(metric.function, samples).filled(np.nan)
        best = np.fmax if metric.higher_is_better else np.fmin
        return np.ma.masked_invalid(best.reduceat(scores, np.cumsum([0, *counts[:-1]])))
