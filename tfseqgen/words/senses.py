"""A word's senses: clusters of its posteriors over a corpus, and of the topics around them."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.cluster.hierarchy
import scipy.cluster.vq
import tensorflow as tf

from tfseqgen.data.display import harmless
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.errors import InputError, require_count
from tfseqgen.networks.gaussian_words import Ranking, cosines, gaussian
from tfseqgen.ops.vectors import unit_length
from tfseqgen.words.options import USUAL_SENSES
from tfseqgen.words.uses import TOPIC_RADIUS, Excerpt, sample_uses, topics

MOST_SENSES = 20
_MOST_USES = 5000
_FEWEST_USES = 5  # Of a sense.
_TOPIC_WEIGHT = 0.7  # Against the posterior.
_NEIGHBOURS = 10
_COMMON_WORDS, _RELATED_WORDS = 20_000, 300  # A neighbour is among both.
_MERGING_DISTANCE = 0.5  # Between two clusters' mean neighbours, as 1 less their cosine.
_EXAMPLES = 3
_STARTS = 10


@dataclasses.dataclass(frozen=True)
class Sense:
    """One cluster of a word's uses.

    Attributes:
        share: of the word's uses.
        neighbours: the words nearest to it, as pairs of word and score.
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
    _topics: np.ndarray = dataclasses.field(repr=False)
    _centres: np.ndarray = dataclasses.field(repr=False)  # A sense may have several.
    _sense_of_centre: np.ndarray = dataclasses.field(repr=False)

    def __len__(self) -> int:
        return len(self.senses)

    def __getitem__(self, number: Any) -> Any:
        return self.senses[number]

    def assign(self, sentences: Texts, positions: Iterable[int]) -> np.ndarray:
        """Return the number of the sense, from 0, for the word at a position of each sentence."""
        sentences, positions = as_texts(sentences, "sentences"), list(positions)
        locs = self._model.posterior(sentences, positions).mean().numpy()
        words = [text.split()[place] for text, place in zip(sentences, positions, strict=True)]
        is_other = self._model.word_ids(tf.constant(words, tf.string)) != self._model.find(
            [self.word]
        )
        for row in np.flatnonzero(is_other)[:1]:
            raise InputError(
                f"sentence {row} has {words[row]!r} at position {positions[row]}, and not "
                f"{self.word!r}; positions count from 0"
            )
        their_topics = topics(self._model, list(map(Excerpt, sentences, positions)))
        features = _features(locs, their_topics, self.locs, self._topics)
        return self._sense_of_centre[_nearest(features, self._centres)]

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
        radius=max(TOPIC_RADIUS, model.window_radius),
        most=_MOST_USES,
    )
    if not uses:
        spelling = "" if model.tokenizer.lowercase else ", in this letter case"
        raise InputError(f"the texts never have {word!r} as a word between spaces{spelling}")
    if (different := len(set(excerpts))) < (needed := _FEWEST_USES * (count or 1)):
        raise InputError(
            f"the different lines with {word!r} number {different}, and {needed} are needed: "
            f"{_FEWEST_USES} for each sense"
        )
    posteriors = model.posterior(*zip(*excerpts, strict=True))
    locs, variances = posteriors.mean().numpy(), posteriors.variance().numpy()
    their_topics, related = topics(model, excerpts), _RelatedWords(model, word_id, locs)
    features = _features(locs, their_topics, locs, their_topics)
    usual_count = int(np.clip(different // (2 * _FEWEST_USES), 1, USUAL_SENSES))
    centres = _k_means(features, count or usual_count)
    clusters = _nearest(features, centres)
    groups = np.arange(len(centres))
    if count is None and len(centres) > 1:  # A sense may be used in several ways.
        means = [related.mean_neighbour(clusters == x) for x in groups]
        tree = scipy.cluster.hierarchy.linkage(means, "average", "cosine")
        groups = scipy.cluster.hierarchy.fcluster(tree, _MERGING_DISTANCE, "distance") - 1
    by_size = np.argsort(-np.bincount(groups[clusters]), kind="stable")
    sense_of_centre = np.argsort(by_size)[groups]
    labels = sense_of_centre[clusters]

    def describe(is_in: np.ndarray) -> Sense:
        rows = np.flatnonzero(is_in)
        scale = np.sqrt(locs[rows].var(axis=0) + variances[rows].mean(axis=0))
        typicality = cosines(features[rows], features[rows].mean(axis=0))
        typical = [excerpts[row] for row in rows[np.argsort(-typicality, kind="stable")]]
        distribution = gaussian(locs[rows].mean(axis=0), scale)
        share = len(rows) / len(locs)
        return Sense(share, related.neighbours(is_in), _first_different(typical), distribution)

    senses = [describe(labels == number) for number in range(len(by_size))]
    return Senses(word, uses, senses, locs, labels, model, their_topics, centres, sense_of_centre)


class _RelatedWords:
    """The common words nearest to a word, among which each of its senses finds neighbours.

    A posterior stays close to its prior, so the words nearest to it are much the same for every
    sense. What tells senses apart is the direction in which they depart from the usual use.
    """

    def __init__(self, model: Any, word_id: int, locs: np.ndarray) -> None:
        ids = np.append(np.setdiff1d(model.known_ids()[:_COMMON_WORDS], [word_id]), word_id)
        priors = model.parameters_alone(tf.constant(ids))[0].numpy()
        vectors = unit_length(model.vectors_at(ids, priors))
        nearness = vectors[:-1] @ vectors[-1]
        rows = np.argsort(-nearness, kind="stable")[:_RELATED_WORDS]
        self._words = [model.tokenizer.vocabulary[x] for x in ids[rows]]
        self._vectors, self._nearness, self._locs = vectors[rows], nearness[rows], locs

    def neighbours(self, is_in: np.ndarray) -> Ranking:
        """Return the neighbours of the uses that `is_in` marks."""
        return [(self._words[row], score) for row, score in self._best(is_in).items()]

    def mean_neighbour(self, is_in: np.ndarray) -> np.ndarray:
        return self._vectors[list(self._best(is_in))].mean(axis=0)

    def _best(self, is_in: np.ndarray) -> dict[int, float]:
        scores = self._nearness
        if not is_in.all():
            departure = _directions(self._locs[is_in].mean(axis=0), self._locs)
            scores = (scores + self._vectors @ departure) / 2
        return {x: float(scores[x]) for x in np.argsort(-scores, kind="stable")[:_NEIGHBOURS]}


def _directions(locs: np.ndarray, all_locs: np.ndarray) -> np.ndarray:
    """Return the way in which each use departs from the word's usual one."""
    return unit_length(locs - all_locs.mean(axis=0))


def _features(
    locs: np.ndarray, topics: np.ndarray, all_locs: np.ndarray, all_topics: np.ndarray
) -> np.ndarray:
    """Return the points to cluster: how each use's posterior and topic depart from the usual."""
    return np.hstack([_directions(locs, all_locs), _TOPIC_WEIGHT * _directions(topics, all_topics)])


def _k_means(points: np.ndarray, count: int) -> np.ndarray:
    """Return at most `count` centres, each of which is the nearest to some point."""
    centres, _ = scipy.cluster.vq.kmeans(points, count, _STARTS, seed=0)
    return centres[np.unique(_nearest(points, centres))]


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return scipy.cluster.vq.vq(points, centres)[0]


def _first_different(excerpts: list[Excerpt]) -> list[str]:
    return list(dict.fromkeys(excerpt.text for excerpt in excerpts))[:_EXAMPLES]
