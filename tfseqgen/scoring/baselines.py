"""What trivial systems and people's own texts score, to read a system's scores against."""

import collections
import dataclasses
import functools
import textwrap
from collections.abc import Callable, Iterator

import numpy as np

from tfseqgen.data.texts import pick
from tfseqgen.scoring.cases import Cases
from tfseqgen.scoring.measures import Judge
from tfseqgen.scoring.model_measures import Measures

COPY = "copy the source"
UNRELATED = "another line's reference"


@dataclasses.dataclass(frozen=True)
class Baseline:
    """A row of scores that is no system's.

    Attributes:
        count: the number of its texts.
        at_same_size: if that is not a system's number: by system, the name and the measures of as
            many of its outputs.
    """

    name: str
    measures: Measures
    count: int
    at_same_size: dict[str, tuple[str, Measures]] = dataclasses.field(default_factory=dict)

    @property
    def rows(self) -> dict[str, Measures]:
        return {self.name: self.measures, **dict(self.at_same_size.values())}


def baselines(
    systems: dict[str, list[str]], judge: Judge, notes: list[str], background: list[str]
) -> list[Baseline]:
    """Measure the baselines, at the first system's size, and add to a result's two lists."""
    outputs = next(iter(systems.values()))
    rows = {}
    if judge.cases.sources is not None:
        rows[COPY] = _measure(judge, judge.cases.sources, notes)
    commonest = collections.Counter(outputs).most_common(1)[0][0]
    rows["the most frequent output"] = _measure(judge, [commonest] * len(outputs), notes)
    background.append(f"The most frequent output is {textwrap.shorten(commonest, 100)!r}.")
    if judge.references:
        rows.update(_reference_baselines(judge, notes, background))
    whole = [Baseline(name, measures, len(outputs)) for name, measures in rows.items() if measures]
    return [*whole, *_real_text_baselines(systems, len(outputs), judge)]


def _measure(judge: Judge, texts: list[str], notes: list[str]) -> Measures:
    """Measure a baseline. A user's function may fail on texts that no system would write."""
    measures = judge.measure(texts, {metric.family for metric in judge.metrics} - {"function"})
    for metric in judge.metrics:
        if metric.function is not None:
            try:
                measures |= dataclasses.replace(judge, metrics=[metric]).measure(texts)
            except Exception as error:
                note = f"{metric.name} lacks a baseline, on whose texts it raised "
                if (note := f"{note}{type(error).__name__}.") not in notes:
                    notes.append(note)
    return measures


def _reference_baselines(
    judge: Judge, notes: list[str], background: list[str]
) -> Iterator[tuple[str, Measures]]:
    first = [line[0] for line in judge.cases.references]
    others = judge.cases.without_first_references()
    if all(others.references):
        against_others = dataclasses.replace(judge, cases=others)
        yield "one reference against the others", _measure(against_others, first, notes)
        notes.append("The baseline reference is scored against one reference fewer than a system.")
    elif any(others.references):
        background.append(
            "Some lines have only one reference, so there is no baseline of references."
        )
    else:
        yield "the reference", _unpaired(judge, Cases(judge.cases.sources)).measure(first)
    # Unrelated texts score above 0 by chrF, and far above it by an encoder.
    if len(first) >= 2:
        unrelated = _deranged(first, judge)
        measures = judge.measure(unrelated, ("overlap", "json", "bertscore", "similarity"))
        yield UNRELATED, {name: x for name, x in measures.items() if name != "json_valid"}


def _unpaired(judge: Judge, cases: Cases) -> Judge:
    """Return a judge with fewer inputs, and so without the functions, which may read any."""
    metrics = [
        metric for metric in judge.metrics if metric.function is None and metric.family != "json"
    ]
    return dataclasses.replace(judge, cases=cases, metrics=metrics)


def _real_text_baselines(
    systems: dict[str, list[str]], count: int, judge: Judge
) -> Iterator[Baseline]:
    """Yield the measures of some real texts against the rest, and of as many outputs.

    Measures of sets change with their sizes, so the outputs are measured at that size too.
    """
    real = judge.real_set
    if len(real) < 2:
        return
    rng = np.random.default_rng(judge.resampler.seed)
    order = rng.permutation(len(real))
    size = min(count, len(real) // 2)
    sample, rest = [real[row][0] for row in order[:size]], [real[row] for row in order[size:]]
    measure: Callable[[list[str]], Measures]
    if judge.real is None:
        kind, measure = "references", functools.partial(judge.as_a_set, real=rest)
    else:
        texts = [text for (text,) in rest]
        alone = dataclasses.replace(_unpaired(judge, Cases()), real=texts, labels=None)
        kind, measure = "real texts", alone.measure
    if not (measures := measure(sample)):
        return
    at_same_size = {}
    for name, outputs in systems.items():
        # With references, other rows would let an output meet its own.
        rows = order if judge.real is None else rng.permutation(len(outputs))
        if len(outputs) >= size:
            whose = f" of {name}" if len(systems) > 1 else ""
            chosen = list(pick(outputs, rows[:size]))
            at_same_size[name] = f"{size} outputs{whose} against the same rest", measure(chosen)
    yield Baseline(f"{size} {kind} against the rest", measures, size, at_same_size)


def _deranged(texts: list[str], judge: Judge) -> list[str]:
    """Shuffle texts so that none stays in its place.

    A shift would pair neighbours, which may share a topic.
    """
    order = np.random.default_rng(judge.resampler.seed).permutation(len(texts))
    return list(pick(texts, np.roll(order, 1)[np.argsort(order)]))
