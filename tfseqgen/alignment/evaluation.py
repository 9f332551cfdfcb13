"""Word links against people's."""

import itertools
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from tfseqgen.alignment.files import GoldLinks
from tfseqgen.alignment.links import Alignment, Link, linked_words
from tfseqgen.data.texts import Texts, as_sequence
from tfseqgen.errors import InputError
from tfseqgen.results.resampling import (
    Estimate,
    Resampler,
    scores_of,
    tested_against_first,
    too_few_notes,
)
from tfseqgen.results.result import Result
from tfseqgen.results.verdict import Verdict, verdict_of

Links = Iterable[Alignment | Set[Link]]


def compare_alignments(
    alignments: Links | Mapping[str, Links],
    gold: Sequence[GoldLinks],
    *,
    sources: Texts | None = None,
    targets: Texts | None = None,
    seed: int = 0,
) -> Result:
    """Measure AER, precision, recall and F1, 0 to 100, on as many first pairs as `gold` has.

    Precision counts possible links as right, and recall counts only sure ones (Och and Ney, 2003).

    >>> gold = [GoldLinks(sure={(0, 0), (1, 1)}, possible={(0, 0), (1, 1), (1, 2)})]
    >>> compare_alignments([{(0, 0), (1, 2)}], gold)["aer"].value
    25.0

    Args:
        alignments: one system's, or several by name. Each is tested against the first, and the
            verdict is on the best of them. One alone is judged against the diagonal.
        sources, targets: the texts. With them the gold links are checked, and the diagonal is
            scored as a control.
    """
    if not any(links.sure for links in gold):
        raise InputError("the gold links hold no sure link")
    if (sources is None) != (targets is None):
        raise InputError("give both the sources and the targets, or neither")
    systems = alignments if isinstance(alignments, Mapping) else {"links": alignments}
    resampler = Resampler(seed=seed)
    by_system = {name: _estimates(name, links, gold, resampler) for name, links in systems.items()}
    scores = tested_against_first(by_system)
    controls, (first, *others) = {}, by_system
    if sources is not None and targets is not None:
        diagonal = [_diagonal(*lengths) for lengths in check_gold(gold, sources, targets)]
        controls["diagonal"] = _estimates("diagonal", diagonal, gold, resampler)
    verdict = None
    if others:
        name = min(others, key=lambda other: by_system[other]["aer"].value)
        verdict = _verdict(by_system[name], by_system[first], (name, first), len(gold), len(others))
    elif controls:
        names = "the links", "the diagonal"
        verdict = _verdict(by_system[first], controls["diagonal"], names, len(gold), 1)
    settings = {"pairs": len(gold), "sure_links": sum(len(links.sure) for links in gold)}
    return Result(
        scores,
        {name: scores_of(estimates) for name, estimates in controls.items()},
        settings,
        too_few_notes(len(gold), "pairs"),
        {},
        verdict=verdict,
        headline={"aer": list(controls), "precision": [], "recall": []},
    )


def check_gold(gold: Sequence[GoldLinks], sources: Texts, targets: Texts) -> list[tuple[int, int]]:
    """Check that every gold link lies within its pair, and return the gold pairs' lengths."""
    sides = as_sequence(sources, "sources"), as_sequence(targets, "targets")
    pairs = list(itertools.islice(zip(*sides, strict=False), len(gold)))
    if len(pairs) < len(gold):
        raise InputError(f"there are gold links for {len(gold)} pairs, but only {len(pairs)} pairs")
    lengths = [(len(linked_words(source)), len(linked_words(target))) for source, target in pairs]
    for number, (links, (rows, columns)) in enumerate(zip(gold, lengths, strict=True), 1):
        if any(i >= rows or j >= columns for i, j in links.possible):
            raise InputError(
                f"a gold link of pair {number} lies outside its {rows} and {columns} words: the "
                "gold pairs must come first, with the same tokens and the same order of languages"
            )
    return lengths


def _verdict(
    ours: Mapping[str, Estimate],
    theirs: Mapping[str, Estimate],
    names: tuple[str, str],
    count: int,
    comparisons: int,
) -> Verdict:
    return verdict_of(
        ours["aer"],
        theirs["aer"],
        metric="the alignment error rate",
        count=count,
        items="pairs",
        names=(f"for {names[0]}", f"for {names[1]}"),
        higher_is_better=False,
        comparisons=comparisons,
    )


def _estimates(
    name: str, alignments: Links, gold: Sequence[GoldLinks], resampler: Resampler
) -> dict[str, Estimate]:
    counts = []
    for right, alignment in zip(gold, alignments, strict=False):
        links = alignment.links if isinstance(alignment, Alignment) else alignment
        hits = len(links & right.sure), len(links & (right.possible | right.sure))
        counts.append((len(links), len(right.sure), *hits))
    if len(counts) < len(gold):
        raise InputError(f"{name}: has {len(counts)} pairs, but the gold links have {len(gold)}")

    def estimate(metric: str) -> Estimate:
        return resampler.summed(np.array(counts), lambda sums: _measures(*sums)[metric])

    return {metric: estimate(metric) for metric in ("aer", "precision", "recall", "f1")}


def _measures(links: float, sure: float, sure_hits: float, possible_hits: float) -> dict[str, Any]:
    precision, recall = 100 * possible_hits / max(links, 1), 100 * sure_hits / max(sure, 1)
    return {
        "aer": 100 - 100 * (sure_hits + possible_hits) / max(links + sure, 1),
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall or 1),
    }


def _diagonal(rows: int, columns: int) -> set[Link]:
    if not rows:
        return set()
    return {(int((j + 0.5) * rows / columns), j) for j in range(columns)}
