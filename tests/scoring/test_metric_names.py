import json

import pytest

import tfseqgen as tsg
from tests.tiny import SOURCES, TARGETS
from tfseqgen.evaluation import compare_texts
from tfseqgen.recipes.reward_names import parse_rewards
from tfseqgen.results.manifolds import NEIGHBOURS
from tfseqgen.scoring.metric_names import METRICS

OWN = """
def accuracy(samples):
    return [x.lower() == y.lower() for x, y in zip(samples.outputs, samples.references)]

def for_trl(completions, **_):
    return [len(text) for text in completions]

def two(output, reference):
    return 1
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    return tmp_path / "own.py"


def test_only_the_named_metrics_are_given_in_their_order():
    result = compare_texts(["a b", "c"], references=["a b", "d"], metrics=["exact", "ROUGE-1"])
    assert [(x, result[x].value) for x in result.metrics] == [("exact", 0.5), ("rouge_1", 50)]
    assert all(x.keys() <= {"exact", "rouge_1"} for x in result.controls.values())


def test_exact_counts_case_and_inner_spaces_and_takes_any_reference():
    outputs = [" e\u0301\n", "if x:\n y", "Yes", "second", ""]
    sets = [["é", "if x:\n  y", "yes", "first", ""], [None, None, None, "second", None]]
    with pytest.warns(tsg.InputWarning, match="left out 1 lines"):
        assert compare_texts(outputs, references=sets, metrics="exact")["exact"].value == 2 / 4
    reward = parse_rewards("exact", None)
    assert reward(tsg.rewards.Samples(outputs=outputs, references=sets[0])) == [1, 0, 0, 0, 0]


def test_a_files_function_is_a_metric_and_cannot_pass_for_ours(own):
    metrics = [f"{own}:accuracy", f"{own}:for_trl"]
    result = compare_texts(["A", "b  c"], references=["a", "x"], metrics=metrics)
    assert (result["own_accuracy"].value, result["for_trl"].value) == (0.5, 2.5)


def test_a_function_meets_each_reference_with_its_own_row():
    def distance(samples):
        assert samples.columns["n"] == [int(text) for text in samples.references]
        return [
            abs(json.loads(x) - n)
            for x, n in zip(samples.outputs, samples.columns["n"], strict=True)
        ]

    distance.higher_is_better = False
    table = {"sources": ["p", "q", "p"], "references": ["1", "5", "9"], "columns": {"n": [1, 5, 9]}}
    result = compare_texts(["8", "2"], metrics=[distance, "exact"], **table)
    assert result["distance"].value == (1 + 3) / 2
    assert list(result.controls["copy the source"]) == ["exact"]
    assert any("raised JSONDecodeError" in note for note in result.notes)


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ("blue", "one of bleu, chrf"),
        ("bleu", "bleu needs references"),
        ("perplexity", "needs a language model"),
        ("self_bleu", "needs 2 texts"),
        ("{}", "name the function too"),
        ("{}:absent", "no function named absent"),
        ("{}:two", "must take one argument"),
        ([lambda _: [1], lambda _: [2]], "two metrics are named lambda"),
        ([lambda _: 1], "one number for each"),
        ([], "at least one"),
    ],
)
def test_a_metric_that_cannot_be_measured_is_refused(own, metrics, message):
    with pytest.raises(tsg.InputError, match=message):
        compare_texts(["a"], metrics=metrics.format(own) if isinstance(metrics, str) else metrics)


def test_the_fewest_texts_are_those_that_the_neighbours_need():
    assert all(METRICS[name].fewest == NEIGHBOURS[name] + 1 for name in ("density", "coverage"))


def test_validation_takes_the_same_metrics(translator, own):
    targets = [TARGETS[0].upper(), *TARGETS[1:]]
    metrics = ["exact", "rouge", f"{own}:accuracy", "repeated"]
    scores = tsg.callbacks.GeneratedScores(SOURCES, targets, metrics)
    estimates = scores.estimates(translator)
    values = {name: estimate.value for name, estimate in estimates.items()}
    assert values == {"exact": 0.8, "rouge": 100, "own_accuracy": 1, "repeated": 0}
    assert estimates["exact"].p_value(estimates["exact"]) == 1
    assert [x.higher_is_better for x in scores.metrics.values()] == [True, True, True, False]
    with pytest.raises(tsg.InputError, match="exact needs sources as well"):
        tsg.callbacks.GeneratedScores(None, targets, "exact")
