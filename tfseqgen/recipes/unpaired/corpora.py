"""A recipe's two corpora, and the model that suits them."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.generation.for_corpus import length_limit
from tfseqgen.generation.seq2seq import Seq2Seq
from tfseqgen.text import Lines, WordTokenizer, hold_out
from tfseqgen.text.options import DEFAULT_MAX_SIZE
from tfseqgen.text.texts import Texts, without_blanks
from tfseqgen.text.tokenizer import MAX_VOCABULARY

DOMAINS = ("a", "b")
OTHER = {"a": "b", "b": "a"}
FEWEST_TEXTS = 20
_MOST_HELD_OUT = 500
_ALWAYS_KEPT = 2000

Corpora = dict[str, Sequence[str]]


def checked_corpora(
    a: Texts, b: Texts, names: tuple[str, str] = ("corpus a", "corpus b")
) -> Corpora:
    """Without their blank lines."""
    sides = list(map(without_blanks, (a, b), names))
    for texts, name in zip(sides, names, strict=True):
        if len(texts) < FEWEST_TEXTS:
            found = f"has only {len(texts)} texts" if texts else "has no text"
            raise InputError(f"{name}: {found}, and a corpus needs {FEWEST_TEXTS} at the least")
    hashes = (np.fromiter(map(hash, map(str.strip, texts)), np.int64) for texts in sides)
    first, second = map(np.unique, hashes)
    if np.array_equal(first, second):
        raise InputError(
            f"{' and '.join(names)} hold the same texts, so there is no difference to learn"
        )
    return dict(zip(DOMAINS, sides, strict=True))


def split_corpora(corpora: Corpora) -> tuple[Corpora, dict[str, list[str]]]:
    training, held_out = {}, {}
    for name, texts in corpora.items():
        count = int(np.clip(len(texts) // 20, FEWEST_TEXTS // 4, _MOST_HELD_OUT))
        (training[name],), (held,) = hold_out(texts, count=count)
        held_out[name] = list(held)
    return training, held_out


def model_for(
    corpora: Corpora, coverage: float, lowercase: bool, settings: dict[str, Any]
) -> Seq2Seq:
    """Its vocabulary has the commonest words of each corpus, up to a share `coverage` of it."""
    texts = Lines(itertools.chain(*corpora.values()))
    tokenizer = WordTokenizer.from_texts(
        texts, max_size=MAX_VOCABULARY, min_count=2, lowercase=lowercase
    )
    needed: set[str] = set()
    for name in DOMAINS:
        commonest = tokenizer.count_tokens(corpora[name]).most_common()
        totals = np.cumsum([count for _, count in commonest])
        size = np.clip(np.sum(totals < coverage * totals[-1]), _ALWAYS_KEPT, DEFAULT_MAX_SIZE)
        needed.update(token for token, _ in commonest[:size])
    tokenizer = tokenizer.narrowed(needed)
    settings = {"max_length": length_limit(tokenizer, texts), **settings}
    return Seq2Seq(tokenizer, domains=DOMAINS, copy=True, **settings)
