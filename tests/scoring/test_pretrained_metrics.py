import functools
import json
from pathlib import Path

import numpy as np
import pytest

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER
from tfseqgen.evaluation import compare_texts

ANSWERS = json.loads(Path(__file__).with_name("answers.json").read_text(encoding="utf-8"))
OUTPUTS, REFERENCES = ANSWERS["outputs"], ANSWERS["references"]
WORDS = " ".join(REFERENCES).split()
LINES = [" ".join(words) for words in np.random.default_rng(0).choice(WORDS, (200, 4))]

# The tiny checkpoints' vocabularies have few whole words.
pytestmark = pytest.mark.filterwarnings("ignore:.*the encoder lacks most of their words")


@functools.cache
def encoder(name="bert"):
    return tsg.models.TextEncoder.from_pretrained(FOLDER / name)


@pytest.mark.parametrize("name", ANSWERS["bertscore"])
def test_bertscore_is_that_of_its_authors(name):
    scores = tsg.metrics.bert_score(OUTPUTS, REFERENCES, encoder=encoder(name), layer=1)
    np.testing.assert_allclose(scores, ANSWERS["bertscore"][name], atol=1e-5)


def test_perplexity_is_that_of_transformers():
    result = compare_texts(OUTPUTS, language_model=FOLDER / "gpt2")
    assert result["perplexity"].value == pytest.approx(ANSWERS["perplexity"], rel=1e-4)


def test_every_measure_has_a_confidence_interval_a_test_and_a_baseline():
    references, others = LINES[:100], LINES[100:]
    systems = {"near": references[:80] + others[80:], "far": others}
    result = compare_texts(
        systems, references=references, encoder=encoder(), language_model=FOLDER / "gpt2"
    )
    for name in (
        "bertscore",
        "similarity",
        "perplexity",
        "mauve",
        "frechet",
        "density",
        "coverage",
    ):
        score = result.systems["far"][name]
        assert score.low <= score.value <= score.high and 0 <= score.p_value <= 1
        assert any(name in scores for scores in result.controls.values())
    assert result.systems["far"]["bertscore"].p_value < 0.01
    [worst, *_] = result.examples["Where far is furthest behind near, by BERTScore"]
    assert worst.texts["output of near"] == worst.texts["reference"]


def test_an_empty_output_scores_zero():
    result = compare_texts(["", " "], references=REFERENCES[:2], encoder=encoder())
    assert result["bertscore"].value == result["similarity"].value == 0
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [("a " * 900, "2 of 2 were cut to the encoder's"), ("Собака бежит домой", "lacks most")],
)
def test_what_the_encoder_cannot_read_gets_a_warning(text, message):
    with pytest.warns(tsg.InputWarning, match=message):
        tsg.metrics.bert_score([text], [text], encoder=encoder())


def test_they_validate_a_model_as_they_score_its_outputs(translator):
    sources = [f"{word} ." for word in dict.fromkeys(WORDS)][:8]
    names = ["bertscore", "similarity", "frechet", "coverage"]
    scores = tsg.callbacks.GeneratedScores(sources, LINES[:8], names, encoder=encoder())
    outputs = translator.generate(sources)
    result = compare_texts(outputs, references=LINES[:8], encoder=encoder())
    expected = {name: result[name].value for name in names}
    assert scores.measure(translator) == pytest.approx(expected, abs=1e-4)


def test_what_flatters_a_perplexity_is_noted():
    systems = {"half": ["", "a dog"], "russian": ["собака бежит", "кошка спит"]}
    notes = " ".join(compare_texts(systems, language_model=FOLDER / "gpt2").notes)
    assert "half: 1 of 2 are empty, which can flatter its perplexity" in notes
    assert "russian: the language model lacks most of their words" in notes


def test_each_system_is_measured_at_the_size_of_the_real_control():
    controls = compare_texts({"a": LINES[:40], "b": LINES[40:80]}, real=LINES[80:120]).controls
    rows = [controls[f"20 outputs of {name} against the same rest"] for name in "ab"]
    assert all(row.keys() == controls["20 real texts against the rest"].keys() for row in rows)
