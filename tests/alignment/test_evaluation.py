import pytest

import tfseqgen as tsg
from tfseqgen.alignment import GoldLinks
from tfseqgen.evaluation import compare_alignments

GOLD = [
    GoldLinks({(0, 0), (1, 1)}, {(0, 0), (1, 1), (1, 2)}),
    GoldLinks({(0, 1), (1, 0)}, {(0, 1), (1, 0)}),
]
LINKS = [{(0, 0), (1, 2), (0, 2)}, {(0, 1), (1, 0)}]
TEXTS = {"sources": ["a b", "a b"], "targets": ["a b c", "a b"]}


def test_the_scores_are_counted_over_the_whole_set():
    result = compare_alignments(LINKS, GOLD, **TEXTS)
    expected = {"aer": 100 - 700 / 9, "precision": 80, "recall": 75, "f1": 2 * 80 * 75 / 155}
    assert {name: result[name].value for name in expected} == pytest.approx(expected)
    assert result.controls["diagonal"]["aer"].value == pytest.approx(100 - 500 / 9)


def test_gold_for_other_texts_is_refused():
    with pytest.raises(tsg.InputError, match="pair 1 lies outside"):
        compare_alignments(LINKS, GOLD, sources=TEXTS["targets"], targets=TEXTS["sources"])
    with pytest.raises(tsg.InputError, match="has 1 pairs, but the gold links have 2"):
        compare_alignments(LINKS[:1], GOLD)


def test_one_side_of_the_texts_is_refused_and_not_ignored():
    with pytest.raises(tsg.InputError, match="both the sources and the targets"):
        compare_alignments(LINKS, GOLD, sources=TEXTS["sources"])
