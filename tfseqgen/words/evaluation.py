"""Word embeddings against people's judgements: substitution, similarity and entailment."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.stats

from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.errors import InputError
from tfseqgen.networks.gaussian_words import GaussianWords, cosines
from tfseqgen.results.resampling import FEWEST_ITEMS, Resampler, bootstrap_interval, too_few_notes
from tfseqgen.results.result import Result
from tfseqgen.results.score import Score, share_interval
from tfseqgen.results.verdict import verdict_of
from tfseqgen.words.bayesian_skip_gram import BayesianSkipGram
from tfseqgen.words.files import Substitution, WordPair

_RANDOM_ORDERS = 20
_FEWEST_PAIRS = 4


def generalized_average_precision(ranking: Sequence[str], gold: Mapping[str, float]) -> float:
    """Return GAP (Kishida, 2005), from 0 to 1. `gold` counts the people who chose each word.

    >>> generalized_average_precision(["b", "x", "a"], {"a": 3, "b": 1})  # (1 + 4/3) / (3 + 4/2)
    0.4666666666666666
    """

    def total(counts: list[float]) -> float:
        precisions = np.cumsum(counts) / np.arange(1, len(counts) + 1)
        return float(precisions[np.array(counts) > 0].sum())

    if not any(count > 0 for count in gold.values()):
        raise InputError("GAP needs a gold substitute with a count above 0")
    ideal = total(sorted(gold.values(), reverse=True))
    return total([gold.get(word, 0) for word in dict.fromkeys(ranking)]) / ideal


def lexical_substitution(
    model: GaussianWords, items: Sequence[Substitution], *, seed: int = 0
) -> Result:
    """Measure the GAP of `rank_substitutes`, 0 to 100, for a skip-gram or an `EmbedAlign`.

    The controls are the same model shown the word alone, the commonest candidate first, and a
    random order. Each has the p-value of its difference from the model.
    """
    _check_model(model, GaussianWords)
    if not items:
        raise InputError("there are no items to score")
    words = sorted({word for item in items for word in item.candidates})
    id_of = dict(zip(words, model.find(words).tolist(), strict=True))
    known = {word for word, is_known in zip(words, model.knows(words), strict=True) if is_known}
    rng = np.random.default_rng(seed)
    gaps: dict[str, list[float]] = {}
    for sentence, position, candidates, gold in items:
        candidates = sorted(candidates)  # A file's own order may give the answer away.
        alone = sentence.split()[position]
        rankings: dict[str, list[Any]] = {
            "model": [[x for x, _ in model.rank_substitutes(sentence, position, candidates)]],
            "without context": [[x for x, _ in model.rank_substitutes(alone, 0, candidates)]],
            "commonest first": [sorted(candidates, key=lambda x: (x not in known, id_of[x]))],
            "random order": [rng.permutation(candidates) for _ in range(_RANDOM_ORDERS)],
        }
        for name, orders in rankings.items():
            values = [generalized_average_precision(order, gold) for order in orders]
            gaps.setdefault(name, []).append(100 * float(np.mean(values)))
    resampler = Resampler(seed=seed)
    ours = resampler.mean(gaps.pop("model"))
    controls = {name: {"gap": resampler.mean(x).score(ours)} for name, x in gaps.items()}
    targets = model.knows([item.sentence.split()[item.position] for item in items])
    settings = {
        "items": len(items),
        "word_coverage": round(float(targets.mean()), 4),
        "candidate_coverage": round(len(known) / max(len(words), 1), 4),
    }
    notes = too_few_notes(len(items), "items")
    verdict = verdict_of(
        ours,
        resampler.mean(gaps["without context"]),
        metric="GAP",
        count=len(items),
        items="items",
        names=("with the context", "without it"),
    )
    return Result({"model": {"gap": ours.score()}}, controls, settings, notes, {}, verdict)


def word_similarity(
    model: GaussianWords, pairs: Sequence[WordPair], *, seed: int = 0, with_unknown: bool = False
) -> Result:
    """Measure Spearman's correlation of people's ratings with the cosine of the model's `vectors`.

    `coverage` is the share of the pairs whose words it knows. The others are left out, unless
    `with_unknown` has a skip-gram score them by their spelling. The control knows only how common
    the words are.
    """
    _check_model(model, GaussianWords)
    known, settings = _known_pairs(model, pairs, with_unknown=with_unknown)
    sides = [pair.first for pair in known], [pair.second for pair in known]
    rarest = model.tokenizer.vocabulary_size
    ids = [np.where(found == UNKNOWN_ID, rarest, found) for found in map(model.find, sides)]
    ratings = np.array([pair.value for pair in known])
    if np.ptp(ratings) == 0:
        raise InputError("the pairs all have the same rating")
    by_cosine = _correlation(cosines(*map(model.vectors, sides)), ratings, seed)
    control = _correlation(-np.abs(np.log(ids[0] / ids[1])), ratings, seed)
    controls = {"alike in frequency": {"spearman": control}}
    notes = too_few_notes(len(known), "pairs")
    return Result({"model": {"spearman": by_cosine}}, controls, settings, notes, {})


def lexical_entailment(
    model: BayesianSkipGram, pairs: Sequence[WordPair], *, seed: int = 0
) -> Result:
    """Measure entailment, on pairs whose value says whether the first word entails the second.

    `direction` is the share of entailing pairs that score higher than they do reversed. If some
    pairs do not entail, `auc` is the chance that one of those scores lower than one that does.
    The row `model` is by `entailment`, and `breadth` by the difference in `breadth`.
    The controls: the more frequent word is the broader, and the cosine, which has no direction.
    """
    _check_model(model, BayesianSkipGram)
    if not {value for _, _, value in pairs} <= {0, 1}:
        raise InputError("the value of each pair must be True or False")
    known, settings = _known_pairs(model, pairs)
    narrow, broad, values = zip(*known, strict=True)
    entails = np.array(values, bool)
    if not entails.any():
        raise InputError("no pair of known words entails")
    ids = [model.find(words) for words in (narrow, broad)]
    lead = np.log(model.counts.numpy()[ids[1]] / model.counts.numpy()[ids[0]])
    ahead, back = model.entailment(narrow, broad), model.entailment(broad, narrow)
    locs = [model.prior(words).mean() for words in (narrow, broad)]

    def scores(strength: np.ndarray, margin: np.ndarray | None) -> dict[str, Score]:
        by_metric = {}
        if margin is not None:
            right = float(np.mean((np.sign(margin[entails]) + 1) / 2))  # A tie is half right.
            by_metric["direction"] = Score(right, *share_interval(right, int(entails.sum())))
        if not entails.all():
            by_metric["auc"] = _bootstrap(_auc, strength, entails, seed)
        return by_metric

    controls = {
        "more frequent is broader": scores(lead, lead),
        "cosine": scores(cosines(*locs), None),
    }
    notes = [] if entails.all() else too_few_notes(len(known), "pairs")
    gain = np.subtract(*np.split(model.breadth(broad + narrow), 2))
    systems = {"model": scores(ahead, ahead - back), "breadth": scores(gain, gain)}
    return Result(systems, controls, settings, notes, {})


def _check_model(model: Any, kind: type) -> None:
    if not isinstance(model, kind):
        wanted = "BayesianSkipGram or an EmbedAlign" if kind is GaussianWords else kind.__name__
        raise InputError(f"this needs a {wanted}, not {type(model).__name__}")


def _known_pairs(
    model: GaussianWords, pairs: Sequence[WordPair], *, with_unknown: bool = False
) -> tuple[list[WordPair], dict]:
    pairs = [WordPair(*pair) for pair in pairs]
    if len(pairs) < _FEWEST_PAIRS:
        raise InputError(f"this needs {_FEWEST_PAIRS} pairs or more, not {len(pairs)}")
    marks = model.knows([x.first for x in pairs]) & model.knows([x.second for x in pairs])
    coverage = round(float(marks.mean()), 4)
    if with_unknown:
        marks = np.array([len(x.first.split()) == len(x.second.split()) == 1 for x in pairs])
    if marks.sum() < _FEWEST_PAIRS:
        raise InputError(f"the model knows both words of only {marks.sum()} of {len(pairs)} pairs")
    settings = {"pairs": int(marks.sum()), "coverage": coverage}
    return [pair for pair, mark in zip(pairs, marks, strict=True) if mark], settings


def _correlation(scores: np.ndarray, ratings: np.ndarray, seed: int) -> Score:
    def spearman(first: np.ndarray, second: np.ndarray) -> float:
        if np.ptp(first) == 0 or np.ptp(second) == 0:
            return np.nan
        return np.corrcoef(scipy.stats.rankdata(first), scipy.stats.rankdata(second))[0, 1]

    return _bootstrap(spearman, scores, ratings, seed)


def _auc(scores: np.ndarray, labels: np.ndarray) -> float:
    if labels.all() or not labels.any():
        return np.nan
    return (scipy.stats.rankdata(scores)[labels].mean() - (labels.sum() + 1) / 2) / (~labels).sum()


def _bootstrap(measure: Any, scores: np.ndarray, labels: np.ndarray, seed: int) -> Score:
    value = float(measure(scores, labels))
    if len(scores) < FEWEST_ITEMS or np.isnan(value):
        return Score(value)
    rng = np.random.default_rng(seed)
    draws = (rng.integers(len(scores), size=len(scores)) for _ in range(Resampler.resamples))
    values = np.array([measure(scores[rows], labels[rows]) for rows in draws])
    return Score(value, *bootstrap_interval(value, values[~np.isnan(values)], len(scores)) or ())
