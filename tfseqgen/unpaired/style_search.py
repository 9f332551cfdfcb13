"""Rewrites by search: mask the span that marks the style, fill it, and keep the best fill."""

import numpy as np

from tfseqgen.data.ids import END_ID, PADDING_ID
from tfseqgen.unpaired.corpora import DOMAINS
from tfseqgen.unpaired.infilling import LONGEST_FILL, Infilling
from tfseqgen.unpaired.markers import Markers
from tfseqgen.unpaired.style_scores import StyleScores
from tfseqgen.unpaired.word_corpora import WordCorpora

_ROUNDS = 4
_SWAPS = 10
_FINALISTS = 20
_LEAST_GAIN = 0.2
_WORTH_A_FILL = 0.3
_MOST_WORTH = 1.5
_GOOD_ENOUGH = -0.1
# Each span's start and end, from the marked word. Two are empty, for a word such as "not".
_SPANS = np.array([(0, 1), (-1, 1), (0, 2), (-2, 1), (-1, 2), (0, 3), (0, 0), (-1, -1), (-1, 0)])


class StyleSearch:
    """Rewrites texts in the other style, by a few rounds of the best single edit."""

    def __init__(self, words: WordCorpora, markers: Markers, scores: StyleScores) -> None:
        self._markers = markers
        self._scores = scores
        self._is_bound, self._is_name = words.are_bound(), words.are_names()
        self._infilling = {}
        for name in DOMAINS:
            ids = words.end_to_end(name)
            worth = np.clip(scores.evidence(ids, name) - _WORTH_A_FILL, -_MOST_WORTH, _MOST_WORTH)
            self._infilling[name] = Infilling(ids, worth, words.size)

    def __call__(self, sources: np.ndarray, to: str) -> np.ndarray:
        """Rewrite padded ids in the domain `to`. A text in that style already stays as it is."""
        outputs = np.pad(sources, [(0, 0), (0, _ROUNDS * LONGEST_FILL)])
        totals = self._scores.total(sources, sources, to)
        is_tried = np.zeros(outputs.shape, bool)
        for _ in range(_ROUNDS):
            (rows,) = np.nonzero(self._scores.style(outputs, to) < _GOOD_ENOUGH)
            if not rows.size:
                break
            width = np.count_nonzero(outputs[rows], axis=1).max() + LONGEST_FILL
            texts = outputs[rows, :width]
            evidence = self._scores.evidence(texts, to) - self._scores.foreign(texts, to)
            is_open = (texts > END_ID) & ~is_tried[rows, :width]
            marked = np.where(is_open, evidence, np.inf).argmin(axis=1)
            best, best_totals = self._best(sources[rows], self._candidates(texts, marked, to), to)
            is_better = best_totals > totals[rows] + _LEAST_GAIN
            is_tried[rows, marked] = True
            rows = rows[is_better]
            outputs[rows, :width], totals[rows] = best[is_better], best_totals[is_better]
            is_tried[rows] = False
        return outputs

    def _candidates(self, texts: np.ndarray, marked: np.ndarray, to: str) -> np.ndarray:
        """Fill each span around the marked word in each way, as [texts, candidates, length]."""
        lengths = np.sum(texts > END_ID, axis=1)[:, None, None]
        starts, ends = np.moveaxis(np.clip(marked[:, None, None] + _SPANS, 0, lengths), 2, 0)
        edged = np.pad(texts, [(0, 0), (1, 0)], constant_values=END_ID)
        before, after = np.take_along_axis(edged, starts, 1), np.take_along_axis(texts, ends, 1)
        # The last fill of each span is empty, and deletes it.
        fills = np.pad(self._infilling[to](before, after), [(0, 0), (0, 0), (0, 1), (0, 0)])
        starts, ends = (np.repeat(x, fills.shape[2], axis=1) for x in (starts, ends))
        filled = _spliced(texts, starts, ends, fills.reshape(len(texts), -1, LONGEST_FILL))
        rows = np.arange(len(texts))
        swaps = self._markers.into[to].choices_for(texts[rows, marked])[:, :_SWAPS]
        swapped = np.repeat(texts[:, None], swaps.shape[1], axis=1)
        swapped[rows, :, marked] = swaps
        return np.concatenate([filled, swapped], axis=1)

    def _best(
        self, sources: np.ndarray, candidates: np.ndarray, to: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each text's best candidate, and its total."""
        count, choices, length = candidates.shape
        flat = candidates.reshape(-1, length)
        # Many spans have few fills, so a candidate is often the one before it again.
        is_new = np.ones((count, choices), bool)
        is_new[:, 1:] = (candidates[:, 1:] != candidates[:, :-1]).any(axis=2)
        is_new &= self._marks_in_names(candidates) == self._marks_in_names(sources)[:, None]
        (new,) = np.nonzero(is_new.ravel() & (flat[:, 0] > END_ID))
        totals = np.full((count, choices), -np.inf)
        totals.flat[new] = self._scores.style(flat[new], to)
        totals.flat[new] += self._scores.content(sources[new // choices], flat[new], to)
        # The language model costs most, so it sees only the best by the other two.
        rows, finalists = np.arange(count), np.argsort(-totals, axis=1)[:, :_FINALISTS]
        candidates, totals = candidates[rows[:, None], finalists], totals[rows[:, None], finalists]
        totals += self._scores.fluency(candidates.reshape(-1, length), to).reshape(count, -1)
        return candidates[rows, totals.argmax(axis=1)], totals.max(axis=1)

    def _marks_in_names(self, ids: np.ndarray) -> np.ndarray:
        """Count each text's marks inside names: "can't" may be edited, but not "O'Brien"."""
        is_bound = self._is_bound.take(ids[..., :-1], mode="clip")
        return np.sum(is_bound & self._is_name.take(ids[..., 1:], mode="clip"), axis=-1)


def _spliced(
    texts: np.ndarray, starts: np.ndarray, ends: np.ndarray, fills: np.ndarray
) -> np.ndarray:
    """Put each span's padded fill [texts, spans, words] in its place: [texts, spans, length]."""
    starts, ends = starts[..., None], ends[..., None]
    places, length = np.arange(texts.shape[1]), texts.shape[1]
    fill_ends = starts + np.count_nonzero(fills, axis=2, keepdims=True)
    old = np.where(places < starts, places, places - fill_ends + ends)
    kept = np.take_along_axis(texts[:, None], old.clip(0, length - 1), axis=2)
    new = np.take_along_axis(fills, (places - starts).clip(0, LONGEST_FILL - 1), axis=2)
    is_fill = (places >= starts) & (places < fill_ends)
    return np.where(is_fill, new, np.where(old < length, kept, PADDING_ID))
