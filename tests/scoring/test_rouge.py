import functools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfseqgen.metrics import rouge


@functools.cache
def common(first, second):
    if not first or not second:
        return 0
    if first[0] == second[0]:
        return 1 + common(first[1:], second[1:])
    return max(common(first[1:], second), common(first, second[1:]))


@given(st.text("abc", min_size=1, max_size=12), st.text("abc", max_size=12))
def test_rouge_l_is_the_longest_common_subsequence(first, second):
    expected = 2 * common(first, second) / len(first + second)
    assert rouge(" ".join(first), " ".join(second)) == pytest.approx(expected)


def test_other_scripts_count():
    assert rouge("Привет, мир", "привет друг", variant="1") == 0.5
    assert rouge("我喜欢猫", "我喜欢狗", variant="1") == 0.75
    assert rouge("ກຂຄງ", "ກຂຄຈ", variant="1") == 0.75
    assert rouge("e\u0301te\u0301", "été") == 1


def test_stemming_and_summaries_of_several_sentences():
    stemmed = rouge("the dogs were running", "the dog runs", variant="1", stem=True)
    assert stemmed == pytest.approx(6 / 7)
    output, reference = "we left\nit rained hard", "it rained\nwe left"
    assert rouge(output, reference, variant="L") == pytest.approx(4 / 9)
    assert rouge(output, reference, variant="Lsum") == pytest.approx(8 / 9)
