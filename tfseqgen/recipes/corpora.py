"""A recipe's two corpora, and the model that suits them."""

from typing import Any

import numpy as np

from tfseqgen.errors import InputError
from tfseqgen.models import Seq2Seq
from tfseqgen.models.for_corpus import DEFAULT_MAX_SIZE, length_limit, longest
from tfseqgen.text import WordTokenizer, hold_out
from tfseqgen.text.texts import Texts, as_texts
from tfseqgen.text.tokenizer import SPECIAL_TOKENS

DOMAINS = ("a", "b")
OTHER = {"a": "b", "b": "a"}
FEWEST_TEXTS = 20
_MOST_HELD_OUT, _ALWAYS_KEPT = 500, 2000

Corpora = dict[str, list[str]]


def checked_corpora(
    a: Texts, b: Texts, names: tuple[str, str] = ("corpus a", "corpus b")
) -> Corpora:
    """Without their blank lines."""
    sides = [
        [text for text in as_texts(texts, name) if text.strip()]
        for texts, name in zip((a, b), names, strict=True)
    ]
    for texts, name in zip(sides, names, strict=True):
        if len(texts) < FEWEST_TEXTS:
            found = f"has only {len(texts)} texts" if texts else "has no text"
            raise InputError(f"{name}: {found}, and a corpus needs {FEWEST_TEXTS} at the least")
    first, second = ({text.strip() for text in texts} for texts in sides)
    if first == second:
        raise InputError(
            f"{' and '.join(names)} hold the same texts, so there is no difference to learn"
        )
    return dict(zip(DOMAINS, sides, strict=True))


def split_corpora(corpora: Corpora) -> tuple[Corpora, Corpora]:
    training, held_out = {}, {}
    for name, texts in corpora.items():
        count = int(np.clip(len(texts) // 20, FEWEST_TEXTS // 4, _MOST_HELD_OUT))
        (training[name],), (held_out[name],) = hold_out(texts, count=count)
    return training, held_out


def model_for(
    corpora: Corpora, coverage: float, lowercase: bool, settings: dict[str, Any]
) -> Seq2Seq:
    """Its vocabulary has the commonest words of each corpus, up to a share `coverage` of it."""
    texts = [text for name in DOMAINS for text in corpora[name]]
    tokenizer = WordTokenizer.from_texts(texts, min_count=2, lowercase=lowercase)
    needed: set[str] = set()
    for name in DOMAINS:
        commonest = tokenizer.count_tokens(corpora[name]).most_common()
        totals = np.cumsum([count for _, count in commonest])
        size = np.clip(np.sum(totals < coverage * totals[-1]), _ALWAYS_KEPT, DEFAULT_MAX_SIZE)
        needed.update(token for token, _ in commonest[:size])
    tokens = [token for token in tokenizer.vocabulary[len(SPECIAL_TOKENS) :] if token in needed]
    tokenizer = WordTokenizer.from_config({**tokenizer.get_config(), "tokens": tokens})
    settings = {"max_length": length_limit(longest(tokenizer, texts)), **settings}
    return Seq2Seq(tokenizer, domains=DOMAINS, copy=True, **settings)
