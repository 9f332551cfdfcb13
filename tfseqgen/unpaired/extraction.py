"""Summaries by search: the words of a document, in order, that say most and read best."""

from typing import NamedTuple

import numpy as np

from tfseqgen.data.ids import END_ID, PADDING_ID
from tfseqgen.unpaired.fluency import Fluency
from tfseqgen.unpaired.word_classes import word_classes
from tfseqgen.unpaired.word_corpora import WordCorpora

_STEM_LETTERS = 4
_SMOOTHING = 10
_MOST_SALIENCE = 0.2
_POSITION_PENALTY = 0.25  # For each summary's length that a word stands from the start.
# Summaries read well without a common word below this salience. They need rarer ones, as "rose".
_OPTIONAL_SALIENCE = -0.8
_COMMON_SHARE = 1e-3
# Costs and weights, in words that are sure to be in the summary. Pairs are for words and classes.
_CUT_COST = 0.1
_CUT_IN_WORD_COST = 3.0
_LINK_WEIGHTS = np.array([0.01, 0.02])
_FLUENCY_WEIGHTS = np.array([0.04, 0.02])
_FIRST_CUT_WEIGHT = 0.1
_END_WEIGHT = 4
_LENGTH_COST = 0.02
LENGTH_RANGE = 0.4
_BEAM = 8
_FINALISTS = 48
_LENGTHS_READ = 12  # Of a document, in summaries' lengths. Later words would never be chosen.
_CALIBRATION_TEXTS = 300


class _Extracts(NamedTuple):
    """The best extract of each length."""

    ids: np.ndarray  # [texts, lengths, words]
    scores: np.ndarray  # [texts, lengths]


class Extraction:
    """A beam search over extracts, after Schumann et al. (2020).

    Args:
        length: the mean length to aim for. An extract may miss it, to end where a phrase does.
    """

    def __init__(self, words: WordCorpora, length: float) -> None:
        self._length = length
        spread = int(LENGTH_RANGE * length)
        self._lengths = np.arange(round(length) - spread, round(length) + spread + 1)
        documents, summaries = words.end_to_end("a"), words.end_to_end("b")
        classes = word_classes(np.concatenate([documents, summaries, summaries]), words.size)
        self._documents = Fluency(documents, classes, order=2)
        self._summaries = Fluency(summaries, classes, order=3)
        self._salience = _salience(words, classes)
        is_common = words.counts["a"] > _COMMON_SHARE * words.counts["a"].sum()
        self._is_needed = (self._salience > _OPTIONAL_SALIENCE) | ~is_common
        self._is_bound = words.are_bound()
        column = words.columns["a"]
        rows = np.unique(np.linspace(0, len(column.lengths) - 1, _CALIBRATION_TEXTS).astype(int))
        self._word_bonus = self._calibrated(self._search(column.padded(rows)).scores)

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        """Return the padded extracts of padded documents. A short document stays whole."""
        best = self._search(ids)
        choices = np.argmax(best.scores + self._word_bonus * self._lengths, axis=1)
        extracts = best.ids[np.arange(len(ids)), choices]
        is_short = np.sum(ids > END_ID, axis=1) <= self._lengths[0]
        extracts[is_short] = PADDING_ID
        extracts[is_short, : ids.shape[1]] = ids[is_short, : extracts.shape[1]]
        return extracts

    def score(self, documents: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Score any output as the search does: content and fluency, less a cost for its length."""
        is_same = (documents[:, :, None] == outputs[:, None]) & (documents > END_ID)[:, :, None]
        is_repeat = np.triu(outputs[:, :, None] == outputs[:, None], 1).any(axis=1)
        is_word, is_copied = outputs > END_ID, is_same.any(axis=1) & ~is_repeat
        rows, places = np.arange(len(outputs))[:, None], is_same.argmax(axis=1)
        nexts = np.pad(np.minimum(places[:, :-1] + 1, documents.shape[1] - 1), [(0, 0), (1, 0)])
        cuts, _ = self._cuts(documents)
        gains = self._gains(documents)[rows, places] - np.minimum(cuts[rows, nexts, places], 1)
        content = np.where(is_copied, gains, -_CUT_COST)
        fluency = self._summaries(outputs) @ _FLUENCY_WEIGHTS
        fluency[outputs == END_ID] *= _END_WEIGHT
        lengths = is_word.sum(axis=1)
        of_length = self._word_bonus * lengths - _LENGTH_COST * (lengths - self._length) ** 2
        return np.sum(content, axis=1, where=is_word) + fluency.sum(axis=1) + of_length

    def _gains(self, ids: np.ndarray) -> np.ndarray:
        """Estimate the probability that a summary has each word."""
        salience = np.minimum(self._salience.take(ids, mode="clip") - _MOST_SALIENCE, 0)
        return np.exp(salience - _POSITION_PENALTY * np.arange(ids.shape[1]) / self._length)

    def _cuts(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the costs of omitting a span, [texts, start, end], and of ending at each place.

        It costs more to part two words that belong together.
        """
        links = np.maximum(self._documents(ids), 0) @ _LINK_WEIGHTS
        links[:, 0] = 0
        is_needed = self._is_needed.take(ids, mode="clip")
        needed: np.ndarray = np.cumsum(is_needed, axis=1) - is_needed
        costs = (needed[:, None] > needed[:, :, None]) * (
            _CUT_COST + links[:, :, None] + links[:, None]
        )
        costs[:, 0] *= _FIRST_CUT_WEIGHT
        is_bound = self._is_bound.take(ids, mode="clip")
        inside = _CUT_IN_WORD_COST * (is_bound | np.roll(is_bound, 1, axis=1))
        places = np.arange(ids.shape[1])
        costs += (places[:, None] < places) * (inside[:, :, None] + inside[:, None])
        return np.where(places[:, None] <= places, costs, np.inf), links + inside

    def _search(self, ids: np.ndarray) -> _Extracts:
        ids = np.pad(ids[:, : _LENGTHS_READ * round(self._length)], [(0, 0), (0, 1)])
        (count, width), longest = ids.shape, self._lengths[-1]
        gains, (cuts, links) = self._gains(ids), self._cuts(ids)
        moves = np.where(ids[:, None] > END_ID, gains[:, None] - cuts, -np.inf)
        rows = np.arange(count)[:, None]
        # The beam: each extract's score, words, state, next place, and the words that it has used.
        totals, paths = np.zeros((count, 1)), np.zeros((count, 1, longest), ids.dtype)
        states, nexts = self._summaries.start(count, 1), np.zeros((count, 1), int)
        is_used = np.zeros((count, 1, width), bool)
        best = []
        for step in range(longest):
            scores = totals[..., None] + moves[rows, nexts] - is_used * gains[:, None]
            scores = scores.reshape(count, -1)
            finalists = np.argsort(-scores, axis=1)[:, :_FINALISTS]
            parents, places = np.divmod(finalists, width)
            fluency, states = self._summaries.step(states[rows, parents], ids[rows, places])
            totals = scores[rows, finalists] + fluency @ _FLUENCY_WEIGHTS
            kept = np.argsort(-totals, axis=1)[:, :_BEAM]
            totals, states, parents, places = (
                x[rows, kept] for x in (totals, states, parents, places)
            )
            words, nexts = ids[rows, places], np.minimum(places + 1, width - 1)
            paths = paths[rows, parents]
            paths[..., step] = words
            is_used = is_used[rows, parents] | (words[..., None] == ids[:, None])
            if step + 1 >= self._lengths[0]:
                ending = self._summaries.step(states, np.array(END_ID))[0] @ _FLUENCY_WEIGHTS
                ended = totals + _END_WEIGHT * (ending - links[rows, nexts])
                best.append((paths[rows[:, 0], ended.argmax(axis=1)], ended.max(axis=1)))
        extracts, scores = (np.stack(parts, axis=1) for parts in zip(*best, strict=True))
        return _Extracts(extracts, scores - _LENGTH_COST * (self._lengths - self._length) ** 2)

    def _calibrated(self, scores: np.ndarray) -> float:
        """Find the bonus for each word that gives the extracts their mean length."""
        bonuses = np.linspace(-2, 2, 401)
        choices = np.argmax(scores[:, None] + bonuses[:, None] * self._lengths, axis=2)
        misses = np.abs(self._lengths[choices].mean(axis=0) - self._length)
        return float(np.median(bonuses[misses == misses.min()]))


def _salience(words: WordCorpora, classes: np.ndarray) -> np.ndarray:
    """Return the log of how much commoner each id's stem, or a rare id's class, is in summaries."""

    def ratios(groups: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
        documents, summaries = (np.bincount(groups, words.counts[name]) for name in "ab")
        expected = documents * summaries.sum() / documents.sum()
        return (summaries[groups] + _SMOOTHING * prior) / (expected[groups] + _SMOOTHING)

    stems = [word.lower()[:_STEM_LETTERS] for word in (*words.tokenizer.vocabulary, "")]
    return np.log(ratios(np.unique(stems, return_inverse=True)[1], ratios(classes, 1.0)))
