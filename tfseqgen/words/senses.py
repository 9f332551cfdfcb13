"""A word's senses: clusters of its posteriors over a corpus."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.cluster.vq
import tensorflow as tf

from tfseqgen.data.display import harmless
from tfseqgen.data.texts import Texts
from tfseqgen.errors import InputError, require_count
from tfseqgen.networks.gaussian_words import Ranking, cosines, gaussian
from tfseqgen.ops.vectors import unit_length
from tfseqgen.words.options import USUAL_SENSES
from tfseqgen.words.uses import Excerpt, sample_uses

MOST_SENSES = 20
_MOST_USES = 5000
_FEWEST_USES = 5  # Of a sense.
_EXCERPT_RADIUS = 20  # Words.
_NEIGHBOURS = 10
_MOST_SHARED_NEIGHBOURS = 3
_EXAMPLES = 3
_STARTS = 10


@dataclasses.dataclass(frozen=True)
class Sense:
    """One cluster of a word's uses.

    Attributes:
        share: of the word's uses.
        neighbours: the words nearest to it, as pairs of word and cosine.
        examples: its most typical lines.
        distribution: the TFP Gaussian with the mean and the variance of its uses' posteriors.
    """

    share: float
    neighbours: Ranking
    examples: list[str]
    distribution: Any = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class Senses(Sequence[Sense]):
    """A word's senses, the commonest first. `print` describes them, and `to_dict` gives JSON.

    Attributes:
        uses: how often the word occurs in the texts. At most 5,000 of those were clustered.
        locs, labels: the posterior's location for each clustered use, and the number of its sense.
    """

    word: str
    uses: int
    senses: list[Sense]
    locs: np.ndarray = dataclasses.field(repr=False)
    labels: np.ndarray = dataclasses.field(repr=False)
    _model: Any = dataclasses.field(repr=False)
    _centres: np.ndarray = dataclasses.field(repr=False)

    def __len__(self) -> int:
        return len(self.senses)

    def __getitem__(self, number: Any) -> Any:
        return self.senses[number]

    def assign(self, sentences: Texts, positions: Iterable[int]) -> np.ndarray:
        """Return the number of the sense, from 0, for the word at a position of each sentence."""
        locs = self._model.posterior(sentences, positions).mean().numpy()
        return scipy.cluster.vq.vq(_directions(locs, self.locs), self._centres)[0]

    def to_dict(self) -> dict[str, Any]:
        senses = [
            {"share": x.share, "neighbours": dict(x.neighbours), "examples": x.examples}
            for x in self.senses
        ]
        return {"word": self.word, "uses": self.uses, "senses": senses}

    def __str__(self) -> str:
        counted = "1 sense" if len(self) == 1 else f"{len(self)} senses"
        lines = [f"{self.word}: {counted} in {self.uses:,} uses."]
        for number, sense in enumerate(self.senses, 1):
            near = ", ".join(word for word, _ in sense.neighbours)
            lines += ["", f"{number}. {sense.share:.0%} of uses, near {near}"]
            lines += [f"   {example}" for example in sense.examples]
        return "\n".join(map(harmless, lines))


def find_senses(model: Any, word: str, texts: Any, count: int | None) -> Senses:
    """Do the work of `BayesianSkipGram.senses`."""
    if count is not None and require_count("count", count) > MOST_SENSES:
        raise InputError(f"a word can have {MOST_SENSES} senses at most, not {count}")
    (word_id,) = model.require_known([word])
    excerpts, uses = sample_uses(
        texts,
        lambda words: tf.equal(model.word_ids(words), word_id),
        radius=max(_EXCERPT_RADIUS, model.window_radius),
        most=_MOST_USES,
    )
    if (different := len(set(excerpts))) < (needed := _FEWEST_USES * (count or 1)):
        raise InputError(
            f"the texts have {different} different uses of {word!r}, and this needs {needed}"
        )
    posteriors = model.posterior(*zip(*excerpts, strict=True))
    locs, variances = posteriors.mean().numpy(), posteriors.variance().numpy()
    directions = _directions(locs, locs)

    def clustered(count: int) -> Senses:
        centres, labels = _k_means(directions, count)
        senses = []
        for number, centre in enumerate(centres):
            rows = np.flatnonzero(labels == number)
            loc = locs[rows].mean(axis=0)
            scale = np.sqrt(locs[rows].var(axis=0) + variances[rows].mean(axis=0))
            neighbours = model.nearest((loc[None], scale[None]), word_id, _NEIGHBOURS, "cosine")
            typical = rows[np.argsort(-cosines(directions[rows], centre), kind="stable")]
            examples = _first_different([excerpts[row] for row in typical])
            senses.append(Sense(len(rows) / len(locs), neighbours, examples, gaussian(loc, scale)))
        return Senses(word, uses, senses, locs, labels, model, centres)

    if count is not None:
        return clustered(count)
    counts = range(min(USUAL_SENSES, different // _FEWEST_USES), 0, -1)
    return next(filter(_are_distinct, map(clustered, counts)))


def _directions(locs: np.ndarray, all_locs: np.ndarray) -> np.ndarray:
    """Return the way in which each use departs from the word's usual one."""
    return unit_length(locs - all_locs.mean(axis=0))


def _k_means(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres, those of the largest clusters first, and each point's cluster."""
    centres, _ = scipy.cluster.vq.kmeans(points, count, _STARTS, seed=0)
    sizes = np.bincount(scipy.cluster.vq.vq(points, centres)[0], minlength=len(centres))
    centres = centres[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
    return centres, scipy.cluster.vq.vq(points, centres)[0]


def _first_different(excerpts: list[Excerpt]) -> list[str]:
    return list(dict.fromkeys(excerpt.text for excerpt in excerpts))[:_EXAMPLES]


def _are_distinct(senses: Senses) -> bool:
    neighbours = [{word for word, _ in sense.neighbours} for sense in senses]
    pairs = itertools.combinations(neighbours, 2)
    return all(len(first & second) <= _MOST_SHARED_NEIGHBOURS for first, second in pairs)
