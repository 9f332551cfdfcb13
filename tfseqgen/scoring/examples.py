"""The lines that a report shows: each system's best and worst, and where two systems differ."""

import numpy as np

from tfseqgen.results.result import Example
from tfseqgen.scoring.measures import Judge
from tfseqgen.scoring.overlap import sentence_chrf

_EXAMPLES = 5


def telling_examples(systems: dict[str, list[str]], judge: Judge) -> dict[str, list[Example]]:
    """Return the lines to show in a report, under their headings."""

    def shown(outputs: dict[str, list[str]], values: np.ndarray, rows: np.ndarray) -> list[Example]:
        references = [line[0] for line in judge.references]
        columns = {"source": judge.sources, **outputs, "reference": references}
        return [
            Example(float(values[row]), {x: texts[row] for x, texts in columns.items() if texts})
            for row in rows[:_EXAMPLES]
        ]

    examples = {}
    rankings = {name: judge.rank(outputs) for name, outputs in systems.items()}
    for name, ranking in rankings.items():
        if ranking is not None:
            measure, values = ranking
            outputs, order = {"output": systems[name]}, np.argsort(-values, kind="stable")
            half = len(order) // 2
            examples[f"Best of {name}, by {measure}"] = shown(outputs, values, order[:half])
            examples[f"Worst of {name}, by {measure}"] = shown(outputs, values, order[::-1][:half])

    first, *others = systems
    are_paired = judge.references or judge.sources is not None
    for name in others if are_paired else []:
        both = {f"output of {x}": systems[x] for x in (first, name)}
        theirs, ours = rankings[first], rankings[name]
        if theirs is None or ours is None:
            gaps = 100 - sentence_chrf(systems[name], [[text] for text in systems[first]])
            gaps[[x == y for x, y in zip(*both.values(), strict=True)]] = 0
            heading = f"Where {name} and {first} differ most, by 100 less their chrF"
            examples[heading] = shown(both, gaps, _above_zero(gaps))
            continue
        gaps = ours[1] - theirs[1]
        for way, sign in (("ahead of", 1), ("behind", -1)):
            heading = f"Where {name} is furthest {way} {first}, by {ours[0]}"
            examples[heading] = shown(both, gaps, _above_zero(sign * gaps))
    return {heading: lines for heading, lines in examples.items() if lines}


def _above_zero(values: np.ndarray) -> np.ndarray:
    """Return the rows whose values are positive, the highest first."""
    return np.argsort(-values, kind="stable")[: np.count_nonzero(values > 0)]
