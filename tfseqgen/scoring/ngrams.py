"""Measures of a set of texts by their n-grams of space-separated words, in whole-array steps."""

import itertools
from typing import NamedTuple

import numpy as np

from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.errors import InputError, require_count

_SMOOTHING = 0.1  # Stands in for a count of no matches: Chen and Cherry's (2014) method 1.


class _Counts(NamedTuple):
    """Each pair of a text and an n-gram in it, sorted by n-gram and then by falling count."""

    texts: np.ndarray
    grams: np.ndarray
    counts: np.ndarray

    def among(self, chosen: np.ndarray) -> "_Counts":
        keep = chosen[self.texts]
        return _Counts(*(column[keep] for column in self))

    def firsts(self) -> np.ndarray:
        """Return a mask of each n-gram's highest count."""
        return np.diff(self.grams, prepend=-1) > 0


class NgramTable:
    """The n-gram counts of some texts, which can measure any subset of them, given as a mask."""

    def __init__(self, texts: list[str], max_order: int) -> None:
        numbers: dict[str, int] = {}
        rows = [[numbers.setdefault(word, len(numbers)) for word in text.split()] for text in texts]
        self.lengths = np.array([len(row) for row in rows], np.int64)
        words = np.fromiter(itertools.chain.from_iterable(rows), np.int64)
        owners = np.repeat(np.arange(len(rows)), self.lengths)
        ends = np.repeat(np.cumsum(self.lengths), self.lengths)
        starts, grams = np.arange(len(words)), np.zeros(len(words), np.int64)
        self.orders: list[_Counts] = []
        for offset in range(require_count("order", max_order)):
            fits = starts + offset < ends[starts]
            starts, grams = starts[fits], grams[fits]
            grams = np.unique(grams * len(numbers) + words[starts + offset], return_inverse=True)[1]
            pairs, counts = np.unique(grams * len(rows) + owners[starts], return_counts=True)
            order = np.lexsort([-counts, pairs // len(rows)])
            self.orders.append(
                _Counts(pairs[order] % len(rows), pairs[order] // len(rows), counts[order])
            )

    def distinct(self, chosen: np.ndarray, order: int) -> float:
        table = self.orders[order - 1].among(chosen)
        return float(table.firsts().sum() / max(table.counts.sum(), 1))

    def self_bleu(self, chosen: np.ndarray) -> np.ndarray:
        """Return each chosen text's BLEU, with all the other chosen ones as its references."""
        matches = []
        for table in (whole.among(chosen) for whole in self.orders):
            # Another text has the n-gram at least as often, unless this is its highest count.
            firsts = table.firsts()
            runner_up = np.where(np.roll(firsts, -1), 0, np.roll(table.counts, -1))
            clipped = np.where(firsts, runner_up, table.counts)
            matches.append(np.bincount(table.texts, clipped, len(chosen))[chosen])
        lengths = self.lengths[chosen]
        return _bleu(matches, lengths, _closest(lengths, lengths, leave_out_own=True))


def distinct_n(texts: Texts, n: int = 2) -> float:
    """Return the number of different n-grams over the number of all n-grams (Li et al., 2016).

    >>> distinct_n(["a b a b", "a b"], 2)
    0.5
    """
    texts = _at_least(texts, 1)
    return NgramTable(texts, n).distinct(np.ones(len(texts), bool), n)


def self_bleu(texts: Texts, *, order: int = 4) -> float:
    """Return Self-BLEU (Zhu et al., 2018): the mean BLEU, 0 to 1, of each text against the rest.

    Lower is more diverse. It equals NLTK's `sentence_bleu` with smoothing method 1.
    """
    texts = _at_least(texts, 2)
    return float(NgramTable(texts, order).self_bleu(np.ones(len(texts), bool)).mean())


def pooled_bleu(texts: Texts, real: Texts, *, order: int = 4) -> float:
    """Return the mean BLEU, 0 to 1, of each text against all the `real` texts.

    It is the text GAN papers' measure of quality.
    """
    return float(pooled_bleus(_at_least(texts, 1), _at_least(real, 1), order).mean())


def pooled_bleus(texts: list[str], real: list[str], order: int = 4) -> np.ndarray:
    """Return each text's BLEU, with all the `real` texts as its references."""
    table, count = NgramTable(texts + real, order), len(texts)
    is_real = np.arange(count + len(real)) >= count
    matches = []
    for whole in table.orders:
        ours, theirs = whole.among(~is_real), whole.among(is_real)
        firsts = theirs.firsts()
        most = np.zeros(whole.grams.max(initial=0) + 1, np.int64)
        most[theirs.grams[firsts]] = theirs.counts[firsts]
        matches.append(np.bincount(ours.texts, np.minimum(ours.counts, most[ours.grams]), count))
    lengths = table.lengths[:count]
    return _bleu(matches, lengths, _closest(lengths, table.lengths[count:]))


def _at_least(texts: Texts, minimum: int) -> list[str]:
    texts = as_texts(texts)
    if len(texts) < minimum:
        raise InputError(f"this measure needs {minimum} texts or more, but got {len(texts)}")
    return texts


def _closest(lengths: np.ndarray, pool: np.ndarray, *, leave_out_own: bool = False) -> np.ndarray:
    """Return the nearest length in the pool to each of `lengths`; of two as near, the shorter."""
    ordered = np.concatenate([[-np.inf], np.sort(pool), [np.inf]])
    place = np.searchsorted(ordered, lengths)
    below = ordered[place - 1]
    above = ordered[place + 1] if leave_out_own else ordered[place]
    return np.where(lengths - below <= above - lengths, below, above)


def _bleu(matches: list[np.ndarray], lengths: np.ndarray, closest: np.ndarray) -> np.ndarray:
    log_precisions = [
        np.log(np.where(matched > 0, matched, _SMOOTHING) / np.maximum(lengths - offset, 1))
        for offset, matched in enumerate(matches)
    ]
    brevity = np.minimum(0, 1 - closest / np.maximum(lengths, 1))
    return np.where(matches[0] > 0, np.exp(brevity + np.mean(log_precisions, axis=0)), 0.0)
