"""Spans and tags of a source, carried over its links to the translation."""

import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np

from tfseqgen.alignment.links import Alignment
from tfseqgen.errors import InputError

Span = tuple[int, int]  # The first word, and the one after the last.
OUTSIDE = "O"
_SPAN_TAG = re.compile("[BIESLU]-.+|[BIO]", re.IGNORECASE)
_END_MARKS = (("E", "S"), ("L", "U"))  # Of a span's last word, and of a span of one word.


def project_spans(alignment: Alignment, spans: Iterable[Span]) -> list[Span | None]:
    """Return the target's span for each of the source's, or None if it has no link.

    A span takes in unlinked words between its linked ones. Where words of the rest of the source
    part it, the part with the most confidence is kept.

    >>> pair = Alignment({(0, 0), (1, 3), (2, 1)}, np.ones((4, 4)))
    >>> project_spans(pair, [(1, 3), (3, 4)])
    [(1, 4), None]
    """
    return [_project(alignment, span)[0] for span in spans]


def project_tags(alignment: Alignment, tags: Sequence[str]) -> list[str]:
    """Return a tag for each target word, from one for each source word.

    BIO, BIOES and BILOU tags, in either case, move as whole spans and stay well formed. With any
    others, a word gets the tag of its most confident link. A word with no link gets "O".

    >>> pair = Alignment({(0, 0), (1, 2), (2, 1)}, np.ones((3, 3)))
    >>> project_tags(pair, ["O", "B-ORG", "I-ORG"]), project_tags(pair, ["DET", "ADJ", "NOUN"])
    (['O', 'B-ORG', 'I-ORG'], ['DET', 'NOUN', 'ADJ'])
    """
    if not alignment.posterior.size:
        return []
    source_length, target_length = alignment.posterior.shape
    if isinstance(tags, str) or len(tags) != source_length:
        raise InputError(f"give a list with a tag for each of the source's {source_length} words")
    if all(map(_SPAN_TAG.fullmatch, tags)):
        projected = _project_span_tags(alignment, [tag[0].upper() + tag[1:] for tag in tags])
        is_lower = all(tag[0].islower() for tag in tags)
        return [tag[0].lower() + tag[1:] for tag in projected] if is_lower else projected
    projected = [OUTSIDE] * target_length
    for i, j in sorted(sorted(alignment.links), key=alignment.posterior.__getitem__):
        projected[j] = tags[i]
    return projected


def _project_span_tags(alignment: Alignment, tags: list[str]) -> list[str]:
    projected, used = [OUTSIDE] * alignment.posterior.shape[1], {tag[0] for tag in tags}
    last, single = next((ends for ends in _END_MARKS if used & set(ends)), ("I", "B"))
    candidates = [(*_project(alignment, span), label) for span, label in _labelled_spans(tags)]
    for span, _, label in sorted(candidates, key=lambda candidate: -candidate[1]):
        if span is not None and set(projected[slice(*span)]) == {OUTSIDE}:
            length = span[1] - span[0]
            marks = single if length == 1 else "B" + "I" * (length - 2) + last
            projected[slice(*span)] = [mark + label for mark in marks]
    return projected


def _project(alignment: Alignment, span: Span) -> tuple[Span | None, float]:
    """Return the target's span, and the sum of its links' confidences."""
    (start, end), (source_length, target_length) = span, alignment.posterior.shape
    if not source_length:
        return None, 0.0
    if not 0 <= start < end <= source_length:
        raise InputError(f"{span} is no span of a source with {source_length} words")
    confidences = np.zeros(target_length)
    linked: dict[int, bool] = {}  # Whether a target word has a link into the span.
    for i, j in alignment.links:
        is_inside = start <= i < end
        linked[j] = linked.get(j, False) or is_inside
        if is_inside:
            confidences[j] += alignment.posterior[i, j]
    groups = itertools.groupby(sorted(linked), key=linked.__getitem__)
    runs = [list(run) for is_inside, run in groups if is_inside]
    if not runs:
        return None, 0.0
    best = max(runs, key=lambda run: confidences[run].sum())
    return (best[0], best[-1] + 1), float(confidences[best].sum())


def _labelled_spans(tags: Sequence[str]) -> list[tuple[Span, str]]:
    spans: list[tuple[Span, str]] = []
    for place, (before, tag) in enumerate(itertools.pairwise([OUTSIDE, *tags])):
        if tag == OUTSIDE:
            continue
        goes_on = tag[0] in "IEL" and before[0] in "BI" and tag[1:] == before[1:]
        start = spans.pop()[0][0] if goes_on else place
        spans.append(((start, place + 1), tag[1:]))
    return spans
