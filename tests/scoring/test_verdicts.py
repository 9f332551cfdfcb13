import numpy as np
import pytest

from tests.scoring.test_texts import BAD, FIRST, GOOD, SECOND
from tfseqgen.evaluation import compare_texts


@pytest.mark.parametrize(
    ("systems", "outcome", "named"),
    [
        ({"a": BAD, "b": GOOD}, "better", "b"),
        ({"a": GOOD, "b": BAD}, "worse", "b"),
        ({"a": GOOD, "b": GOOD}, "no_change", "b"),
        ({"a": GOOD, "b": BAD, "c": SECOND}, "better", "c"),
        ({"a": GOOD, "b": BAD, "c": GOOD}, "no_change", "c"),
    ],
)
def test_the_best_system_is_tested_against_the_first(systems, outcome, named):
    result = compare_texts(systems, references=FIRST, metrics=["words", "chrf"])
    assert result.verdict.outcome == outcome
    assert f"chrF is {result.systems[named]['chrf'].value:.4g} for {named}" in str(result.verdict)


def test_the_verdict_allows_for_the_number_of_systems():
    references = [f"w{n}" for n in range(40)]
    first, ahead = ["x"] * 40, references[:6] + ["x"] * 34  # The exact p is 2 / 2**6.
    outcomes = [
        compare_texts(systems, references=references, metrics="exact").verdict.outcome
        for systems in ({"a": first, "b": ahead}, {"a": first, "b": ahead, "c": first, "d": first})
    ]
    assert outcomes == ["better", "no_change"]


def test_one_system_meets_its_strongest_baseline():
    sources = [f"{text} {n}" for n, text in enumerate(SECOND)]
    result = compare_texts(BAD, references=FIRST, sources=sources, metrics="chrf")
    assert result.verdict.outcome == "worse"
    assert result.headline == {"chrf": ["copy the source"]}
    assert compare_texts(BAD, references=FIRST, metrics="chrf").verdict.outcome == "better"


def test_a_measure_of_sets_meets_real_texts_at_their_size_and_lower_is_better():
    values = np.random.default_rng(0).normal(size=400)
    real, outputs = [str(x) for x in values[:200]], [str(x + 3) for x in values[200:]]
    result = compare_texts(
        outputs, real=real, encoder=lambda texts: [[float(x)] for x in texts], metrics="frechet"
    )
    assert result.verdict.outcome == "worse"
    for row in result.headline["frechet"]:
        assert f"{result.controls[row]['frechet'].value:.4g} for" in result.verdict.sentence


def test_what_cannot_be_tested_says_so():
    assert (
        compare_texts({"a": GOOD, "b": BAD[:110]}, metrics="self_bleu").verdict.outcome
        == "untested"
    )
    assert compare_texts({"a": BAD, "b": GOOD}).verdict.outcome == "untested"
    assert compare_texts(GOOD, metrics="words").verdict.outcome == "untested"


def test_a_line_with_no_reference_is_not_held_against_a_system():
    with pytest.warns(UserWarning, match="left out 1 lines"):
        assert compare_texts(["a", "b"], references=["a", " "])["exact"].value == 1


def test_perfect_answers_of_under_four_words_have_a_bleu_of_100():
    answers = ["yes", "New York"]
    assert compare_texts(answers, references=answers)["bleu"].value == pytest.approx(100)


def test_lines_in_another_order_are_not_called_better():
    result = compare_texts(sorted(FIRST), references=FIRST, metrics="chrf")
    assert result.verdict.outcome != "better" and "references' order" in result.notes[-1]
    assert not compare_texts(GOOD, references=FIRST, metrics="chrf").notes


def test_of_equal_systems_one_is_called_better_in_at_most_5_percent_of_comparisons():
    def number(samples):
        return [float(text) for text in samples.outputs]

    rng, outcomes = np.random.default_rng(0), []
    for seed in range(200):
        ease = rng.normal(size=30)
        systems = {name: [f"{x:.0f}" for x in rng.normal(ease)] for name in "abcde"}
        metrics = [number, "exact"]
        result = compare_texts(systems, references=["1"] * 30, metrics=metrics, seed=seed)
        outcomes.append(result.verdict.outcome)
    assert outcomes.count("better") <= 10 and outcomes.count("no_change") >= 180
