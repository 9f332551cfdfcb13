import json

import numpy as np
import pytest
import sacrebleu
import scipy.stats

import tfseqgen as tsg
from tests.tiny import tiny_model
from tfseqgen.evaluation import compare_texts
from tfseqgen.results.resampling import Resampler

RANDOM = np.random.default_rng(0)
WORDS = RANDOM.choice([f"w{number}" for number in range(60)], (120, 8))


def corrupted(share):
    return [" ".join(row) for row in np.where(RANDOM.random(WORDS.shape) < share, "x", WORDS)]


FIRST, SECOND, GOOD, BAD = corrupted(0), corrupted(0.1), corrupted(0.2), corrupted(0.4)


def test_scores_tests_and_controls():
    systems = {"good": GOOD, "bad": BAD, "same": GOOD}
    result = compare_texts(systems, references=[FIRST, SECOND], sources=BAD)
    assert result["bleu"].value == pytest.approx(sacrebleu.corpus_bleu(GOOD, [FIRST, SECOND]).score)
    assert result["chrf"].value == pytest.approx(sacrebleu.corpus_chrf(GOOD, [FIRST, SECOND]).score)
    assert result["self_bleu"].value == pytest.approx(tsg.metrics.self_bleu(GOOD))
    assert result["bleu"].low < result["bleu"].value < result["bleu"].high
    assert result.systems["bad"]["bleu"].p_value < 0.01
    assert {score.p_value for score in result.systems["same"].values()} == {1}

    assert result.controls["copy the source"]["copied"].value == 1
    assert result.controls["the most frequent output"]["repeated"].value == 119 / 120
    human = result.controls["one reference against the others"]["bleu"].value
    assert human == pytest.approx(sacrebleu.corpus_bleu(FIRST, [SECOND]).score)
    json.dumps(result.to_dict(), allow_nan=False)


def test_shares_of_repeated_empty_and_copied_outputs():
    result = compare_texts(["Hi !", "ok", "ok", "", "e\u0301"], sources=["hi!", "a", "b", "", "é"])
    assert [result[name].value for name in ("repeated", "empty", "copied")] == pytest.approx(
        [0.2, 0.2, 0.4]
    )


@pytest.mark.parametrize("outputs", [[""], ["a"], ["", "", "", ""], ["a b", "a"]])
def test_the_smallest_inputs_give_finite_scores(outputs):
    result = compare_texts(outputs, references=["a"] * len(outputs), real=["a", "b"])
    json.dumps(result.to_dict(), allow_nan=False)
    assert "bleu" in str(result)


@pytest.mark.parametrize("kind", ["bootstrap", "jackknife"])
def test_intervals_and_p_values_agree_with_the_t_test(kind):
    generator, resampler = np.random.default_rng(3), Resampler(4000, seed=0)
    first = generator.normal(size=400)
    second = first + generator.normal(0.01, 0.2, 400)

    def estimate(values):
        if kind == "bootstrap":
            return resampler.mean(values)
        return resampler.whole(400, lambda rows: values[rows].mean(), (-9, 9))

    score = estimate(second).score(estimate(first))
    assert score.high - score.low == pytest.approx(
        2 * 1.96 * scipy.stats.sem(second), rel=0.25 if kind == "bootstrap" else 0.6
    )
    assert score.p_value == pytest.approx(scipy.stats.ttest_rel(first, second).pvalue, abs=0.12)


def test_a_classifier_a_language_model_and_an_encoder(tmp_path):
    words = {"pos": "good", "neg": "bad"}
    corpora = {label: [f"{words[label]} {label}{n}" for n in range(120)] for label in words}
    tsg.models.TextClassifier.from_corpora(corpora).save(tmp_path / "judge.keras")
    judge = tsg.models.load(tmp_path / "judge.keras")
    model = tiny_model(tsg.models.LanguageModel, words=["good", "bad"], max_length=16)
    mixed = corpora["pos"][:90] + corpora["neg"][:30]
    result = compare_texts(
        {"mixed": mixed, "pos": corpora["pos"]},
        real=corpora["pos"],
        classifier=judge,
        labels="pos",
        language_model=model,
    )
    assert result["accuracy"].value == 0.75
    expected = tsg.metrics.inception_score(judge.predict(mixed), splits=1).mean
    assert result["classifier_score"].value == pytest.approx(expected)
    assert result["classifier_score"].low > result.systems["pos"]["classifier_score"].high
    assert result["frechet"].value > 1e-3 > result.systems["pos"]["frechet"].value
    assert result["perplexity"].value == pytest.approx(np.exp(-model.log_prob(mixed).sum() / 360))
    assert result["empty"].high > 0
    assert any("100.0% of held-out" in note for note in result.notes)
    assert any("does not know 50%" in note for note in result.notes)

    def lengths(texts):
        return [[len(text)] for text in texts]

    expected = tsg.metrics.frechet_distance(lengths(FIRST), lengths(BAD))
    assert compare_texts(BAD, references=FIRST, encoder=lengths)["frechet"].value == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"references": FIRST[:7]}, "120 lines in outputs but 7 references"),
        ({"references": [*zip(FIRST, SECOND, strict=True)]}, "list of sets"),
        ({"labels": "pos"}, "need a classifier"),
        ({"real": [""]}, "blank"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(tsg.InputError, match=message):
        compare_texts(GOOD, **arguments)


@pytest.mark.parametrize(
    ("reference", "tokenize"),
    [("我喜欢猫和狗还有鱼", "zh"), ("私は猫と犬が好きです", "char"), ("ฉันชอบแมวและสุนัข", "char")],
)
def test_a_script_without_spaces_chooses_its_tokenizer(reference, tokenize):
    outputs, references = [reference[:-1]] * 4, [reference] * 4
    result = compare_texts(outputs, references=references)
    expected = sacrebleu.corpus_bleu(outputs, [references], tokenize=tokenize).score
    assert result["bleu"].value == pytest.approx(expected) and expected > 80
    assert compare_texts(outputs)["words"].value == len(reference) - 1


def test_a_blank_reference_is_none_and_leaves_the_brevity_penalty():
    outputs = ["the dog ran off", "we left early today"]
    first = ["the dog ran off into the woods", "we left early today to catch a train"]
    result = compare_texts(outputs, references=[first, ["", first[1]]])
    expected = sacrebleu.BLEU().corpus_score(outputs, [first, [None, first[1]]])
    assert result["bleu"].value == pytest.approx(expected.score)
    assert result["bleu"].value < 50
    assert "tok:13a" in result.settings["bleu"]


@pytest.mark.parametrize("outputs", [["i j k l", "e f g h"], ["i j k l", "e f g h", "unread"]])
def test_rows_that_share_a_source_are_its_references(outputs):
    table = {"sources": ["p", "q", "p "], "references": ["a b c d", "e f g h", "i j k l"]}
    result = compare_texts(outputs, **table)
    assert result["bleu"].value == pytest.approx(100)
    assert (result.settings["lines"], result.settings["references"]) == (2, 2)
    assert any("1 rows repeat a source" in note for note in result.notes)
    with pytest.raises(tsg.InputError, match=r"has 1 lines, but .* 3 rows and 2 distinct"):
        compare_texts(outputs[:1], **table)


def test_rows_with_a_blank_side_are_not_scored():
    table = {"sources": ["p", "", "q", "p"], "references": ["", "b", " ", "w"]}
    with pytest.warns(tsg.InputWarning, match="left out 3 rows"):
        result = compare_texts(list("wxyz"), **table)
    assert (result.settings["lines"], result["chrf"].value) == (1, 100)
