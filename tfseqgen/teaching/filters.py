"""Choosing the labels that a student is to learn."""

import collections
import dataclasses
from typing import Any

import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.generation.samples import Samples, masked_scores
from tfseqgen.teaching.labelling import Labelled
from tfseqgen.teaching.teacher import Label

# A run of up to 200 characters, written four times or more on end, over 24 characters or more.
_LONGEST_RUN, _REPEATS, _SHORTEST_LOOP = 200, 4, 24
_SCORED_AT_ONCE = 4096
_REASONS = {
    "empty": "empty",
    "cut": "cut short",
    "repeating": "repeating itself",
    "low": "low by the reward",
}


@dataclasses.dataclass(frozen=True)
class Chosen:
    """One label for each input that has a good one, and how many inputs each fault has cost."""

    sources: list[str]
    targets: list[str]
    dropped: dict[str, int]

    def __str__(self) -> str:
        faults = ", ".join(f"{count:,} {_REASONS[name]}" for name, count in self.dropped.items())
        return f"Kept {len(self.sources):,} labels" + (
            f", and dropped {faults}." if faults else "."
        )


def choose_labels(labelled: Labelled, reward: Any = None, keep: float = 1.0) -> Chosen:
    """Drop empty, cut and repeating labels. Of the rest, take each input's best by the reward.

    Args:
        keep: the share of those to keep, the best by the reward.
    """
    dropped: collections.Counter[str] = collections.Counter()
    rows, texts = list[int](), list[str]()
    for row, (source, labels) in enumerate(zip(labelled.sources, labelled.labels, strict=True)):
        faults = [fault_of(label, source) for label in labels]
        sound = dict.fromkeys(
            x.text.strip() for x, fault in zip(labels, faults, strict=True) if not fault
        )
        dropped.update([] if sound else [str(faults[0])])
        rows += [row] * len(sound)
        texts += sound
    if not rows:
        raise InputError(f"no label is fit to learn from. {Chosen([], [], dropped)}")
    sources = [labelled.sources[row] for row in rows]
    scores = np.zeros(len(rows)) if reward is None else _scores(reward, sources, texts)
    best_first = np.argsort(-scores, kind="stable")
    _, firsts = np.unique(np.take(rows, best_first), return_index=True)
    ranked = best_first[np.sort(firsts)]
    kept = np.sort(ranked[: max(round(keep * len(ranked)), 1)])
    dropped["low"] = len(ranked) - len(kept)
    return Chosen([sources[x] for x in kept], [texts[x] for x in kept], dict(+dropped))


def fault_of(label: Label, source: str) -> str | None:
    """Return why a label is unfit, if it is. One may repeat itself where its source does.

    >>> fault_of(Label("Non" + ", non" * 9), "No!"), fault_of(Label("Non, non !"), "No!")
    ('repeating', None)
    """
    if not label.text.strip():
        return "empty"
    if label.is_cut:
        return "cut"
    return "repeating" if _loops(label.text) and not _loops(source) else None


def _loops(text: str) -> bool:
    """Return whether a text says one thing over and over, in letters or digits of any script."""
    codes = np.frombuffer("".join(filter(str.isalnum, text)).encode("utf-32-le"), np.uint32)
    if len(codes) < _SHORTEST_LOOP:
        return False
    for period in range(1, min(_LONGEST_RUN, len(codes) // _REPEATS) + 1):
        needed = max((_REPEATS - 1) * period, _SHORTEST_LOOP - period)
        if b"\1" * needed in (codes[period:] == codes[:-period]).tobytes():
            return True
    return False


def _scores(reward: Any, sources: list[str], texts: list[str]) -> np.ndarray:
    parts = (
        slice(start, start + _SCORED_AT_ONCE) for start in range(0, len(texts), _SCORED_AT_ONCE)
    )
    samples = (Samples(outputs=texts[part], sources=sources[part]) for part in parts)
    return np.concatenate([masked_scores(reward, x).filled(-np.inf) for x in samples])
