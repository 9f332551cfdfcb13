import numpy as np
import pytest
import scipy.stats

import tfseqgen as tsg
from tfseqgen.words.files import Substitution, WordPair
from tfseqgen.words.plots import project

WORDS = ["river", "shore", "loan", "debt", "owl", "moth", "the"]


def test_substitution_is_scored_beside_its_controls(skip_gram):
    candidates = ["lender", "shore", "zzz"]
    items = [
        Substitution("a boat near the bank of the river", 4, candidates, {"shore": 2}),
        Substitution("a loan from the bank with interest", 4, candidates, {"lender": 1}),
    ]
    result = tsg.evaluation.lexical_substitution(skip_gram, items)
    assert (result["gap"].value, result.controls["without context"]["gap"].value) == (100, 75)
    assert result.settings["candidate_coverage"] == pytest.approx(2 / 3, abs=1e-3)


def test_similarity_is_spearmans_over_the_known_pairs(skip_gram):
    pairs = [WordPair("water", word, rating) for rating, word in enumerate([*WORDS, "zzz"])]
    cosines = dict(skip_gram.most_similar("water", top_k=100))
    result = tsg.evaluation.word_similarity(skip_gram, pairs)
    expected = scipy.stats.spearmanr([cosines[word] for word in WORDS], range(7)).statistic
    assert result["spearman"].value == pytest.approx(expected)
    assert result["spearman"].low is None and result.settings["coverage"] == 7 / 8
    every = tsg.evaluation.word_similarity(skip_gram, pairs, with_unknown=True)
    assert every.settings == {"pairs": 8, "coverage": 7 / 8}
    many = tsg.evaluation.word_similarity(skip_gram, pairs * 15)["spearman"]
    assert many.low < expected < many.high


def test_entailment_has_a_direction_and_a_control(skip_gram):
    pairs = [WordPair(word, "the", 1) for word in WORDS[:4]] + [WordPair("the", "owl", 0)]
    result = tsg.evaluation.lexical_entailment(skip_gram, pairs)
    ahead, back = (
        skip_gram.entailment(*x) for x in [(WORDS[:4], ["the"] * 4), (["the"] * 4, WORDS[:4])]
    )
    assert result["direction"].value == np.mean(ahead > back)
    control = result.controls["more frequent is broader"]
    assert (control["direction"].value, control["auc"].value) == (1, 1)


@pytest.mark.parametrize(
    "text",
    [
        "a\tb\t1.5\nc\td\t1\n",
        "Ratings\r\nw1;w2;score\r\na;b;1,5\r\n;;\r\nc;d;TRUE",
        'a,b,1.5\n"c",d,1',
        'Word 1,Word 2,Human (mean),Note\na,b,"1,5",hard\nc,d,1,',
    ],
)
def test_word_pairs_as_people_save_them(text, tmp_path):
    (tmp_path / "pairs").write_text(text, encoding="utf-8-sig")
    assert tsg.evaluation.read_word_pairs(tmp_path / "pairs") == [("a", "b", 1.5), ("c", "d", 1)]


@pytest.mark.parametrize(
    "text", ["a b 1\nc d\n", "a,b,1\nTotal,,1\n", "\na;b;NaN\nc;d;1", "\na\tb\t\nc\td\t1"]
)
def test_a_faulty_pair_is_named(tmp_path, text):
    (tmp_path / "pairs").write_text(text, encoding="utf-8")
    with pytest.raises(tsg.InputError, match="pairs, line 2"):
        tsg.evaluation.read_word_pairs(tmp_path / "pairs")


def test_substitutes_of_several_words_are_left_out(tmp_path):
    texts = {
        "sentences": "bank.n\t1\t1\tthe bank\nbank.n\t2\t0\tbank naïve\n",
        "gold": "\nbank.n 1 :: shore 3;river side 1;\nbank.n 2 :: money-box 1;\n",
        "candidates": "bank.n::shore;river side;money-box;lender\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text, encoding="latin-1")
    items = tsg.evaluation.read_substitutions(*(tmp_path / name for name in texts))
    assert items == [("the bank", 1, ["shore", "lender"], {"shore": 3})]


def test_ellipses_are_the_gaussians_on_the_principal_plane(skip_gram, tmp_path):
    locs = np.array([[0, 5, 0], [0, -5, 0], [1, 0, 0], [-1, 0, 0]])
    centres, covariances = project(locs, np.tile([1, 2, 3], (4, 1)))
    np.testing.assert_allclose(abs(centres[[0, 2]]), [[5, 0], [0, 1]], atol=1e-9)
    np.testing.assert_allclose(covariances[0], [[4, 0], [0, 1]], atol=1e-9)
    tsg.plots.plot_words(skip_gram, WORDS, tmp_path / "words.svg", uses=[("$a$ <bank>", 1)])
    drawn = (tmp_path / "words.svg").read_text(encoding="utf-8")
    assert ">river<" in drawn and "$a$ &lt;bank&gt;" in drawn


def test_pairs_may_be_plain_triples_and_too_few_are_named(skip_gram):
    pairs = [("boat", "river", True), ("loan", "bank", True), ("bank", "boat", False)]
    with pytest.raises(tsg.InputError, match="needs 4 pairs or more, not 3"):
        tsg.evaluation.lexical_entailment(skip_gram, pairs)
    result = tsg.evaluation.lexical_entailment(skip_gram, pairs * 2)
    gains = skip_gram.breadth(["river", "bank"]) - skip_gram.breadth(["boat", "loan"])
    assert result.systems["breadth"]["direction"].value == np.mean(gains > 0)
