"""A bilingual dictionary from two monolingual corpora."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from tfseqgen.errors import InputError
from tfseqgen.unpaired.contexts import Contexts, View, csls, transport
from tfseqgen.unpaired.substitution import Substitution

# The commonest words are matched first, since their contexts are the surest.
_STAGES = (200, 300, 400, 600, 800, 1000, 1000, 1500, 8000)
# Languages differ in their order of words, so the whole sentence counts for more than in a style.
VIEWS = (
    View("both", 1, 0.2),
    View("left", 2, 0.15),
    View("right", 2, 0.15),
    View("both", 5, 1.0),
    View("both", 20, 0.9),
)
_ANCHORS = 1000
_FEWEST_SEEDS = 5
_SPELLING_WEIGHT = 0.8
_CHANCE_SIMILARITY = 0.45
_LISTED_BONUS = 0.5
_TEMPERATURE = 0.05


class Dictionary(NamedTuple):
    """An induced bilingual dictionary, with the vectors that it was matched by."""

    into: dict[str, Substitution]  # Word-by-word translators, by the language that they write.
    words: np.ndarray  # The ids of the first language's, and then of the second's.
    vectors: np.ndarray  # The contexts of each of those, in one space.


def induce_dictionary(
    first: Contexts, second: Contexts, spellings: Sequence[str], listed: np.ndarray
) -> Dictionary:
    """Match the words of two languages by their neighbours (Artetxe et al., 2018; Wang, 2023).

    Each round's matches are the next round's neighbours, from a start of identical strings.

    Args:
        listed: pairs of ids that the user gave, [pairs, 2]
    """
    ours, theirs = (side.ranked[: _STAGES[-1]] for side in (first, second))
    shared = np.flatnonzero((first.counts > 0) & (second.counts > 0))
    fits = (first.counts[listed[:, 0]] > 0) & (second.counts[listed[:, 1]] > 0)
    fits_swapped = (first.counts[listed[:, 1]] > 0) & (second.counts[listed[:, 0]] > 0)
    _check_seeds([spellings[word] for word in shared[1:]], fits, fits_swapped)
    listed = listed[fits]
    bonus = _spelling_similarity([spellings[x] for x in ours], [spellings[x] for x in theirs])
    bonus = _SPELLING_WEIGHT * np.maximum(bonus - _CHANCE_SIMILARITY, 0)
    cells = (np.ones(len(listed), bool), listed.T)
    is_listed = scipy.sparse.csr_array(cells, shape=[len(spellings)] * 2)[ours][:, theirs]
    bonus[is_listed.nonzero()] += _LISTED_BONUS

    anchors = np.concatenate([np.column_stack([shared, shared]), listed])
    anchors = anchors[np.argsort(-first.counts[anchors[:, 0]], kind="stable")[: 2 * _ANCHORS]].T
    for count in _STAGES:
        vectors = (
            first.vectors(ours[:count], anchors[0]),
            second.vectors(theirs[:count], anchors[1]),
        )
        scores = csls(vectors[0] @ vectors[1].T + bonus[:count, :count])
        supply, demand = first.counts[ours[:count]], second.counts[theirs[:count]]
        plan = transport(scores, supply, demand, _TEMPERATURE)
        ahead, back = plan[:_ANCHORS].argmax(axis=1), plan[:, :_ANCHORS].argmax(axis=0)
        pairs = [ours[: len(ahead)], theirs[ahead]], [ours[back], theirs[: len(back)]]
        anchors = np.unique(np.hstack(pairs), axis=1)
    size = len(spellings)
    into = {
        "a": Substitution.from_plan(plan.T, theirs, ours, size),
        "b": Substitution.from_plan(plan, ours, theirs, size),
    }
    return Dictionary(into, np.concatenate([ours, theirs]), np.vstack(vectors))


def _check_seeds(shared: list[str], fits: np.ndarray, fits_swapped: np.ndarray) -> None:
    """Raise `InputError` unless the shared words and the word list can start a dictionary.

    The masks say which pairs of the word list have their words in the corpora.
    """
    if fits_swapped.sum() > 2 * fits.sum():
        raise InputError("the word list is the wrong way round: put the first corpus's word first")
    words = sum(any(map(str.isalnum, spelling)) for spelling in shared)
    if words + fits.sum() < _FEWEST_SEEDS:
        listed = ""
        if len(fits):
            listed = f", and hold {fits.sum()} of the word list's {len(fits)} pairs"
        raise InputError(
            f"the two corpora share {words} words{listed}. A dictionary needs {_FEWEST_SEEDS} to "
            "start from: give a word list of common words (--word-list)"
        )


def _spelling_similarity(ours: list[str], theirs: list[str]) -> np.ndarray:
    """Return the cosine of words' character bigrams and trigrams, which finds cognates."""
    numbers: dict[str, int] = {}
    rows, columns = [], []
    for row, word in enumerate(ours + theirs):
        parts = unicodedata.normalize("NFD", word.lower())
        plain = "".join(["<", *(x for x in parts if not unicodedata.combining(x)), ">"])
        runs = dict.fromkeys(plain[i : i + n] for n in (2, 3) for i in range(len(plain) - n + 1))
        rows += [row] * len(runs)
        columns += [numbers.setdefault(run, len(numbers)) for run in runs]
    weights = np.bincount(rows)[rows].astype(np.float32) ** -0.5
    vectors = scipy.sparse.csr_array((weights, (rows, columns)))
    return (vectors[: len(ours)] @ vectors[len(ours) :].T).toarray()
