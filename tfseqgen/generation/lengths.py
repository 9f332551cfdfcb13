"""How long examples are, which of them a model can learn whole, and the limits that they need."""

import copy
import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Preferences, Prompts, TwoCorpora
from tfseqgen.data.texts import holds_chats, pick
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation.preprocessors.preprocessor import MAX_LENGTH, Preprocessor, with_margin
from tfseqgen.networks.backbone import Backbone


class Lengths(NamedTuple):
    """The places that each of some sources and its target take, or 0 for a side that is absent.

    Attributes:
        rows: the example that each pair belongs to. A conversation has one for each reply.
    """

    rows: np.ndarray
    sources: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, examples: Examples, preprocessor: Preprocessor) -> Self:
        parts = [
            (rows, *preprocessor.lengths(sources, targets))
            for rows, sources, targets in _pairs_in(examples, preprocessor)
        ]
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclasses.dataclass(frozen=True)
class Limits:
    """The most places of a source, of a target, and of the two together."""

    source: int
    target: int
    total: float
    reason_for_total: str = ""

    @classmethod
    def of(cls, preprocessor: Preprocessor, backbone: Backbone) -> Self:
        """Return a model's present limits."""
        totals = {"that this machine has the memory to train on": backbone.longest_example()}
        if not backbone.has_encoder:
            totals["that the model has positions for"] = (
                backbone.max_positions - preprocessor.label_length
            )
        reason = min(totals, key=totals.__getitem__)
        return cls(preprocessor.max_source_length, preprocessor.max_length, totals[reason], reason)

    def allow(self, lengths: Lengths) -> np.ndarray:
        """Return a mask of the pairs that fit. A prompt must leave room for one token."""
        _, sources, targets = lengths
        fits_total = sources + np.maximum(targets, 1) <= self.total
        return (sources <= self.source) & (targets <= self.target) & fits_total

    def excess(self, source: int, target: int) -> str:
        """Say why a pair does not fit."""
        if source + max(target, 1) > self.total:
            return f"{source + target} tokens, past the {self.total} {self.reason_for_total}"
        if source > self.source:
            return f"a source of {source} tokens, past the model's limit of {self.source}"
        return f"a target of {target} tokens, past the max_length of {self.target}"


def highest_limits(preprocessor: Preprocessor, backbone: Backbone, fixed: Sequence[str]) -> Limits:
    """Return the limits that a model's positions allow.

    Args:
        fixed: the names of those that must stay as they are.
    """
    now = Limits.of(preprocessor, backbone)
    positions = backbone.max_positions - (0 if backbone.has_encoder else 1)
    source = int(min(positions - preprocessor.label_length, MAX_LENGTH))
    return dataclasses.replace(
        now,
        source=now.source if "max_source_length" in fixed else source,
        target=now.target if "max_length" in fixed else int(min(positions, MAX_LENGTH)),
    )


def needed_limits(
    lengths: Lengths, preprocessor: Preprocessor, backbone: Backbone, fixed: Sequence[str]
) -> tuple[int, int]:
    """Return the `max_source_length` and `max_length` for all that `highest_limits` allow."""
    now, most = Limits.of(preprocessor, backbone), highest_limits(preprocessor, backbone, fixed)
    fits = most.allow(lengths)

    def raised(limit: int, needed: np.ndarray, ceiling: int) -> int:
        longest = int(needed[fits].max(initial=0))
        # A text that fills a new model's limit would leave no place for its end token.
        return limit if longest < limit else max(limit, min(with_margin(longest), ceiling))

    if (
        not backbone.has_encoder and most.source < MAX_LENGTH
    ):  # A margin would be the output's loss.
        most = dataclasses.replace(most, source=int(lengths.sources[fits].max(initial=0)))
    return (
        raised(now.source, lengths.sources, most.source),
        raised(now.target, lengths.targets, most.target),
    )


def without_long(examples: Examples, lengths: Lengths, limits: Limits) -> Examples:
    """Return the examples that fit, with a warning that counts the others."""
    too_long = np.flatnonzero(~limits.allow(lengths))
    if not too_long.size:
        return examples
    first = too_long[lengths.rows[too_long].argmin()]
    texts = _first_texts(examples)
    is_kept = ~np.isin(np.arange(len(texts)), lengths.rows[too_long])
    excess = limits.excess(int(lengths.sources[first]), int(lengths.targets[first]))
    row = int(lengths.rows[first])
    name = examples.places[row] if examples.places else repr(texts[row][:40])
    cause = f"the first, {name}, has {excess}"
    if not is_kept.any():
        raise InputError(f"every example is too long to learn whole; {cause}")
    count = f"{np.sum(~is_kept)} of {len(texts)}"
    warnings.warn(f"left out {count} examples as too long; {cause}", InputWarning, stacklevel=2)
    if not isinstance(examples, TwoCorpora):
        return examples.select(np.flatnonzero(is_kept))
    masks = np.split(is_kept, np.cumsum([len(x) for x in examples.corpora.values()]))
    corpora = zip(examples.corpora.items(), masks, strict=False)
    return TwoCorpora({name: pick(x, np.flatnonzero(mask)) for (name, x), mask in corpora})


def with_short_histories(
    examples: Examples, preprocessor: Preprocessor, limits: Limits
) -> Examples:
    """Return the examples without the oldest turns of any prompt that is past the limits."""
    if not (isinstance(examples, Prompts | Pairs | Preferences) and holds_chats(examples.sources)):
        return examples
    lengths = Lengths.of(examples, preprocessor)
    too_long = ~limits.allow(lengths)
    if not too_long.any():
        return examples
    sources = list(examples.sources)
    for row, target in zip(lengths.rows[too_long], lengths.targets[too_long], strict=True):
        room = int(min(limits.source, limits.total - max(target, 1)))
        sources[row] = preprocessor.within(sources[row], room)
    shorter = copy.copy(examples)
    shorter.sources = sources
    return shorter


def _first_texts(examples: Examples) -> Sequence[str]:
    if isinstance(examples, TwoCorpora):
        return [text for corpus in examples.corpora.values() for text in corpus]
    return examples.inputs


def _pairs_in(
    examples: Examples, preprocessor: Preprocessor
) -> Iterator[tuple[np.ndarray, Sequence[str] | None, Sequence[str] | None]]:
    """Yield rows of the examples, with their sources and their targets if they have any."""
    rows = np.arange(len(examples))
    if isinstance(examples, Conversations):
        examples, rows = examples.replies(longest_history=0)  # Any earlier turns can give way.
    if isinstance(examples, TwoCorpora):
        start = 0
        for texts in examples.corpora.values():
            yield start + np.arange(len(texts)), texts, texts
            start += len(texts)
    elif isinstance(examples, Preferences):
        yield rows, examples.sources, examples.chosen
        yield rows, examples.sources, examples.rejected
    elif isinstance(examples, Pairs):
        yield rows, examples.sources, examples.targets
    elif isinstance(examples, PlainTexts):
        yield rows, None, examples.texts
    else:
        yield rows, examples.sources if isinstance(examples, Prompts) else examples.inputs, None
