"""The lines that a report shows: each system's best and worst, and where two systems differ."""

import dataclasses

import numpy as np

from tfseqgen.results.labels import Label
from tfseqgen.results.result import Example
from tfseqgen.scoring.measures import Judge
from tfseqgen.scoring.metric_names import METRICS
from tfseqgen.scoring.overlap import sentence_chrf

_EXAMPLES = 5


def telling_examples(systems: dict[str, list[str]], judge: Judge) -> dict[str, list[Example]]:
    """Return the lines to show in a report, under their headings."""

    def shown(
        outputs: dict[str, list[str]], measure: Label, values: np.ndarray, rows: np.ndarray
    ) -> list[Example]:
        references = [line[0] for line in judge.cases.references]
        columns = {"source": judge.cases.sources, **outputs, "reference": references}
        given = {name: texts for name, texts in columns.items() if texts}
        return [
            Example(float(values[row]), {x: y[row] for x, y in given.items()}, measure=measure)
            for row in rows[:_EXAMPLES]
        ]

    examples = {}
    rankings = {name: judge.rank(outputs) for name, outputs in systems.items()}
    first, *others = systems
    are_paired = judge.references or judge.sources is not None
    for name in others if are_paired else []:
        both = {f"output of {x}": systems[x] for x in (first, name)}
        theirs, ours = rankings[first], rankings[name]
        if theirs is None or ours is None:
            gaps = 100 - sentence_chrf(systems[name], [[text] for text in systems[first]])
            gaps[[x == y for x, y in zip(*both.values(), strict=True)]] = 0
            heading = f"Where {name} and {first} differ most, by 100 less their chrF"
            examples[heading] = shown(both, Label("difference"), gaps, _above_zero(gaps))
            continue
        gaps = ours[1] - theirs[1]
        measure = dataclasses.replace(_label_of(ours[0]), title=f"difference in {ours[0]}")
        ways = [("ahead of", 1), ("behind", -1)]
        for way, sign in ways if gaps.mean() > 0 else reversed(ways):  # The typical one first.
            heading = f"Where {name} is furthest {way} {first}, by {ours[0]}"
            examples[heading] = shown(both, measure, gaps, _above_zero(sign * gaps))

    for name, ranking in rankings.items():
        if ranking is not None:
            title, values = ranking
            outputs, order = {"output": systems[name]}, np.argsort(-values, kind="stable")
            for end, rows in (("Worst", order[::-1]), ("Best", order)):
                lines = shown(outputs, _label_of(title), values, rows[: len(order) // 2])
                examples[f"{end} of {name}, by {title}"] = lines
    return {heading: lines for heading, lines in examples.items() if lines}


def _label_of(title: str) -> Label:
    """Return a ranking's label, which is the table's if the table has that metric."""
    return next((x.label for x in METRICS.values() if x.title == title), Label(title))


def _above_zero(values: np.ndarray) -> np.ndarray:
    """Return the rows whose values are positive, the highest first."""
    return np.argsort(-values, kind="stable")[: np.count_nonzero(values > 0)]
