"""The words that mark each style, and the other style's words that are like them."""

import numpy as np

from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.errors import InputError
from tfseqgen.unpaired.contexts import Contexts, csls, transport
from tfseqgen.unpaired.corpora import DOMAINS, OTHER
from tfseqgen.unpaired.substitution import Substitution
from tfseqgen.unpaired.word_corpora import WordCorpora

_SMOOTHING = 10
# How many times as common a word is in its own style.
_SLIGHT_RATIO = 1.5
_CLEAR_RATIO = 6.0
_NEIGHBOURS = 1000
_MOST_MARKERS = 3000
_TEMPERATURE = 0.1
_RAREST = 10.0  # In nats: rarer words say no more.
_MARKER_CONTENT = 0.4
_NAME_CONTENT = 5.0
_LIKENESS_SCALE = 1.5


class Markers:
    """Finds the words that mark each of two styles, and matches them by their contexts.

    Attributes:
        into: for each domain, what may take the place of the other one's markers.
    """

    def __init__(self, words: WordCorpora) -> None:
        size = words.size
        contexts = {name: Contexts(words.columns[name], size) for name in DOMAINS}
        shares = {name: side.counts / side.counts.sum() for name, side in contexts.items()}
        floor = _SMOOTHING / min(side.counts.sum() for side in contexts.values())
        salience, markers, self._rows, self._log_ratios = {}, {}, {}, {}
        for name, own in contexts.items():
            ratios = (shares[name] + floor) / (shares[OTHER[name]] + floor)
            ratios[: UNKNOWN_ID + 1] = 1
            markers[name] = own.ranked[ratios[own.ranked] > _SLIGHT_RATIO][:_MOST_MARKERS]
            if not markers[name].size:
                raise InputError(f"no word is clearly commoner in corpus {name}, to mark its style")
            salience[name] = np.clip(
                np.log(ratios / _SLIGHT_RATIO) / np.log(_CLEAR_RATIO / _SLIGHT_RATIO), 0, 1
            )
            self._log_ratios[name] = np.append(np.log(ratios), 0).astype(np.float32)
            self._rows[name] = np.full(size + 1, -1)
            self._rows[name][markers[name]] = np.arange(len(markers[name]))
        shared = np.argsort(-np.minimum(*shares.values()), kind="stable")[:_NEIGHBOURS]
        first, second = (contexts[name].vectors(markers[name], shared) for name in DOMAINS)
        cosines = first @ second.T
        supply, demand = (
            ((shares[x] - shares[OTHER[x]]) * salience[x])[markers[x]] for x in DOMAINS
        )
        plan = transport(csls(cosines), supply, demand, _TEMPERATURE)
        self.into = {
            "a": Substitution.from_plan(plan.T, markers["b"], markers["a"], size),
            "b": Substitution.from_plan(plan, markers["a"], markers["b"], size),
        }
        self._cosines = np.pad(cosines, (0, 1))  # The last are for the words that mark nothing.
        rarity = np.minimum(-np.log(np.maximum(*shares.values()) + floor / _SMOOTHING) / _RAREST, 1)
        content = rarity * (1 - (1 - _MARKER_CONTENT) * np.maximum(*salience.values()))
        self._content = np.where(words.are_names(), _NAME_CONTENT, np.append(content, 0))

    def log_ratios(self, ids: np.ndarray, domain: str) -> np.ndarray:
        """Return the log of how much commoner each word is in the domain than in the other."""
        return self._log_ratios[domain].take(ids, mode="clip")

    def content(self, ids: np.ndarray) -> np.ndarray:
        """Return how much each word says apart from its style: rare words more, and names most."""
        return self._content.take(ids, mode="clip")

    def likeness(self, old: np.ndarray, new: np.ndarray, to: str) -> np.ndarray:
        """Rate from 0 to 1 how alike the contexts are of a marker and of one of the domain `to`."""
        ids = {to: new, OTHER[to]: old}
        rows = tuple(self._rows[name].take(ids[name], mode="clip") for name in DOMAINS)
        return np.clip(_LIKENESS_SCALE * self._cosines[rows], 0, 1)
