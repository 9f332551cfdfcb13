"""What trivial systems and people's own texts score, to read a system's scores against."""

import collections
import dataclasses
import textwrap
from collections.abc import Iterator

import numpy as np

from tfseqgen.scoring.measures import Judge
from tfseqgen.scoring.model_measures import Measures
from tfseqgen.text.texts import pick

Baselines = Iterator[tuple[str, Measures]]


def baselines(outputs: list[str], judge: Judge, notes: list[str]) -> Baselines:
    """For the first system's outputs. It adds to `notes`."""
    if judge.sources is not None:
        yield "copy the source", judge.measure(judge.sources)
    commonest = collections.Counter(outputs).most_common(1)[0][0]
    yield "the most frequent output", judge.measure([commonest] * len(outputs))
    notes.append(f"The most frequent output is {textwrap.shorten(commonest, 100)!r}.")
    if judge.references:
        yield from _of_references(judge, notes)
    yield from _of_real_texts(outputs, judge)


def _of_references(judge: Judge, notes: list[str]) -> Baselines:
    first = [line[0] for line in judge.references]
    others = [line[1:] for line in judge.references]
    if all(others):
        yield "one reference against the others", judge.with_references(others).measure(first)
        notes.append("The control reference is scored against one reference fewer than a system.")
    elif any(others):
        notes.append("Some lines have only one reference, so there is no control of references.")
    else:
        yield "the reference", judge.with_references([]).measure(first)
    # Unrelated texts score far above 0 by an encoder.
    if len(first) >= 2 and (unrelated := judge.by_meaning(_deranged(first, judge))):
        yield "another line's reference", unrelated


def _of_real_texts(outputs: list[str], judge: Judge) -> Baselines:
    """Measures of sets change with their sizes, so the outputs are measured at that size too."""
    real = judge.references if judge.real is None else [[text] for text in judge.real]
    if len(real) < 2:
        return
    generator = np.random.default_rng(judge.resampler.seed)
    order = generator.permutation(len(real))
    size = min(len(outputs), len(real) // 2)
    some, rest = [real[row][0] for row in order[:size]], [real[row] for row in order[size:]]
    if judge.real is None:
        rows = order[:size]  # Or an output would meet its own reference.
        name, measures = f"{size} references against the rest", judge.as_a_set(some, rest)
    else:
        rows = generator.permutation(len(outputs))[:size]
        texts = [text for (text,) in rest]
        alone = dataclasses.replace(
            judge.with_references([]), real=texts, sources=None, labels=None
        )
        name, measures = f"{size} real texts against the rest", alone.measure(some)
    if measures:
        yield name, measures
    if measures := judge.as_a_set(list(pick(outputs, rows)), rest):
        yield f"{size} outputs against the same rest", measures


def _deranged(texts: list[str], judge: Judge) -> list[str]:
    """None stays in its place, and neighbours, which may share a topic, are not paired."""
    order = np.random.default_rng(judge.resampler.seed).permutation(len(texts))
    return list(pick(texts, np.roll(order, 1)[np.argsort(order)]))
