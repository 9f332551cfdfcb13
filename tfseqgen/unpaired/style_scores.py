"""What makes a good rewrite: its style, its likeness to the source, and its fluency."""

import numpy as np
import scipy.special

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.unpaired.corpora import DOMAINS
from tfseqgen.unpaired.fluency import Fluency
from tfseqgen.unpaired.markers import Markers
from tfseqgen.unpaired.style_classifier import StyleClassifier
from tfseqgen.unpaired.word_classes import word_classes
from tfseqgen.unpaired.word_corpora import WordCorpora

_ORDER = 4
_SHARPNESS = 1.5
_TOLERATED_EVIDENCE = 1.5  # The log-odds of the other style that one word may keep.
_LEFT_OVER_COST = 0.3
_FOREIGN_COST = 2.0
_FOREIGN_LOG_RATIO = 3.0
# The costs of a word that is lost or added, and of each pair of neighbours that is.
_LOST_COST = 1.6
_ADDED_COST = 0.8
_BROKEN_PAIR_COST = 0.4
# Of words and of their classes. A token's score has a ceiling, or stock phrases would pay.
_FLUENCY_WEIGHTS = np.array([0.25, 0.4], np.float32)
_FLUENCY_OFFSETS = np.array([1.7, 0.0], np.float32)
_FLUENCY_CEILINGS = np.array([0.5, 0.3], np.float32)
_RARITY_WEIGHT = 0.5


class StyleScores:
    """Scores padded ids [texts, length] for style, content and fluency, on one additive scale."""

    def __init__(self, words: WordCorpora, markers: Markers) -> None:
        self._markers = markers
        ids = {name: words.end_to_end(name) for name in DOMAINS}
        self._classifier = StyleClassifier(ids["a"], ids["b"], words.size)
        classes = word_classes(np.concatenate([*ids.values()]), words.size)
        self._fluency = {name: Fluency(ids[name], classes, _ORDER) for name in DOMAINS}

    def total(self, sources: np.ndarray, outputs: np.ndarray, to: str) -> np.ndarray:
        content = self.content(sources, outputs, to)
        return self.style(outputs, to) + content + self.fluency(outputs, to)

    def evidence(self, ids: np.ndarray, to: str) -> np.ndarray:
        """Return each token's share of the log-odds of the domain."""
        return self._classifier.evidence(ids) * (1 if to == "b" else -1)

    def foreign(self, ids: np.ndarray, to: str) -> np.ndarray:
        """Return the cost of each word that the domain hardly ever has.

        The classifier may give such a word no weight, if others come with it.
        """
        return _FOREIGN_COST * np.clip(
            -self._markers.log_ratios(ids, to) - _FOREIGN_LOG_RATIO, 0, 1
        )

    def style(self, outputs: np.ndarray, to: str) -> np.ndarray:
        """Score the style. A word of the old one costs even where words of the new outvote it."""
        evidence = self.evidence(outputs, to)
        left_over = _LEFT_OVER_COST * np.maximum(-evidence - _TOLERATED_EVIDENCE, 0) + self.foreign(
            outputs, to
        )
        odds = _SHARPNESS * evidence.sum(axis=1)
        return scipy.special.log_expit(odds) - left_over.sum(axis=1)

    def content(self, sources: np.ndarray, outputs: np.ndarray, to: str) -> np.ndarray:
        """Score the content kept. A lost or added word costs less where a like one replaces it."""
        is_same = sources[:, :, None] == outputs[:, None, :]
        is_lost = ~is_same.any(axis=2) & (sources != PADDING_ID)
        is_added = ~is_same.any(axis=1) & (outputs != PADDING_ID)
        rows, old, new = np.nonzero(is_lost[:, :, None] & is_added[:, None, :])
        likeness = self._markers.likeness(sources[rows, old], outputs[rows, new], to)
        lost, added = is_lost.astype(np.float32), is_added.astype(np.float32)
        np.minimum.at(lost, (rows, old), 1 - likeness)
        np.minimum.at(added, (rows, new), 1 - likeness)
        lost *= self._markers.content(sources)
        added *= self._markers.content(outputs)
        broken = _broken_pairs(is_same, sources, outputs)
        return -(
            _LOST_COST * lost.sum(axis=1)
            + _ADDED_COST * added.sum(axis=1)
            + _BROKEN_PAIR_COST * broken
        )

    def fluency(self, outputs: np.ndarray, to: str) -> np.ndarray:
        """Score fluency in the new style. Rare words cost too, as they are likelier to misfit."""
        model = self._fluency[to]
        scores = model(outputs) + _FLUENCY_OFFSETS
        scores[..., 0] += _RARITY_WEIGHT * model.alone(outputs)[..., 0]
        weighted = np.minimum(scores, _FLUENCY_CEILINGS) @ _FLUENCY_WEIGHTS
        return np.sum(weighted, axis=1, where=outputs != PADDING_ID)


def _broken_pairs(is_same: np.ndarray, sources: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Count the pairs of neighbours that only one text has. A pair that repeats counts once."""
    is_pair = is_same & (sources != PADDING_ID)[:, :, None]
    is_pair[:, 1:, 1:] &= is_same[:, :-1, :-1]
    is_pair[:, 0, 1:] = is_pair[:, 1:, 0] = False
    shared = np.minimum(is_pair.any(axis=1).sum(axis=1), is_pair.any(axis=2).sum(axis=1))
    return np.count_nonzero(sources, axis=1) + np.count_nonzero(outputs, axis=1) - 2 * shared
