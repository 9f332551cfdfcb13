import collections
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfseqgen import metrics
from tfseqgen.scoring.ngrams import NgramTable

TEXTS = st.lists(st.text("abc", max_size=8).map(" ".join), min_size=2, max_size=7)


def sentence_bleu(text, references, order):
    """The definition, one text at a time."""
    words, references = text.split(), [reference.split() for reference in references]

    def counts(words, n):
        return collections.Counter(tuple(words[i : i + n]) for i in range(len(words) - n + 1))

    logs = []
    for n in range(1, order + 1):
        most = collections.Counter()
        for reference in references:
            most |= counts(reference, n)
        matches = (counts(words, n) & most).total()
        if n == 1 and not matches:
            return 0
        logs.append(math.log((matches or 0.1) / max(1, len(words) - n + 1)))
    closest = min(map(len, references), key=lambda length: (abs(length - len(words)), length))
    return math.exp(min(0, 1 - closest / len(words)) + sum(logs) / order)


@given(TEXTS, st.integers(1, 5))
def test_self_bleu_leaves_each_text_out_of_its_references(texts, order):
    each = [sentence_bleu(text, texts[:n] + texts[n + 1 :], order) for n, text in enumerate(texts)]
    assert metrics.self_bleu(texts, order=order) == pytest.approx(np.mean(each))


@given(TEXTS, TEXTS)
def test_pooled_bleu_and_subsets(texts, real):
    expected = np.mean([sentence_bleu(text, real, 4) for text in texts])
    assert metrics.pooled_bleu(texts, real) == pytest.approx(expected)
    table, chosen = NgramTable(texts + real, 4), np.arange(len(texts + real)) < len(texts)
    assert table.self_bleu(chosen).mean() == pytest.approx(metrics.self_bleu(texts))
    assert table.distinct(chosen, 2) == metrics.distinct_n(texts, 2)


def test_ten_thousand_texts():
    texts = [" ".join(f"{number}-{place}" for place in range(10)) for number in range(10_000)]
    assert metrics.self_bleu(texts) == 0
    assert metrics.self_bleu(texts[:5000] * 2) == 1
    assert metrics.distinct_n(texts[:5000] * 2, 3) == 0.5
