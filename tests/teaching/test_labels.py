"""Teachers, their labels on the disk, and the choice among those."""

import collections
import math
import time
import warnings

import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.pretrained.newer_checkpoints import load
from tests.teaching.servers import chat_server, completion
from tests.tiny import SOURCES, TARGETS, tiny_model
from tfseqgen.export.gguf import llama_server
from tfseqgen.teaching import server_teacher
from tfseqgen.teaching.filters import choose_labels
from tfseqgen.teaching.label_file import LabelFile
from tfseqgen.teaching.labelling import Labelled, Labeller
from tfseqgen.teaching.opening import open_teacher
from tfseqgen.teaching.prompts import Template
from tfseqgen.teaching.teacher import Label

TEXTS = [f"text {{{number}}}" for number in range(30)]
KEY = "sk-a-key-for-the-test"


def label(url, path, template="Say: {text}", **settings):
    return Labeller(open_teacher(url), Template(template), LabelFile(path)).label(TEXTS, **settings)


def test_a_failure_loses_no_label_and_the_next_run_pays_for_none_twice(tmp_path):
    path, broken = tmp_path / "labels.jsonl", {"Say: text {20}"}

    def answer(prompt):
        return (500, {"error": "overheated"}) if prompt in broken else completion(prompt.upper())

    with chat_server(answer) as (url, requests):
        with pytest.raises(
            tsg.InputError, match=rf"{url[:-3]} answered with status 500.*labels are in"
        ):
            label(url, path)
        with path.open("a") as file:
            file.write('{"request": "12')  # As a kill would leave it.
        broken.clear()
        labelled = label(url, path)
        assert labelled.labels == [[Label(f"SAY: {text.upper()}")] for text in TEXTS]
        assert label(url, path) == labelled
        counts = collections.Counter(x["messages"][-1]["content"] for x in requests)
        assert counts.pop("Say: text {20}") > 2 and set(counts.values()) == {1}
        assert label(url, path, "{text}!").labels[0] == [Label("TEXT {0}!")]


def test_a_rate_limit_is_waited_out_and_a_time_limit_holds_over_two_runs(tmp_path):
    seen = set()

    def answer(prompt):
        is_first, _ = prompt not in seen, seen.add(prompt)
        time.sleep(0.02)
        return (429, {"error": "slow down"}) if is_first else completion("a", "length")

    with chat_server(answer) as (url, _):
        first, second = (label(url, tmp_path / "labels", minutes=1e-4) for _ in range(2))
    assert first == second and first.labels == [[Label("a", is_cut=True)]] * 16


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (completion(""), "gave no label for 30 of the inputs"),
        ((400, {"error": "no such role"}), "no label for 30 .*status 400 .no such role"),
        ((200, {"error": f"quota of {KEY}"}), r"no message \(quota of \*\*\*"),
        ((200, {}), "answered with no message"),
        ((401, {"error": f"wrong key {KEY}"}), r"wrong key \*\*\*.*TFSEQGEN_TEACHER_KEY"),
    ],
)
def test_a_faulty_server_is_named_and_the_key_is_not(answer, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("TFSEQGEN_TEACHER_KEY", KEY)
    with chat_server(lambda _: answer) as (url, requests), pytest.raises(tsg.InputError) as raised:
        label(url, tmp_path / "labels")
    assert raised.match(cause) and url[:-3] in str(raised.value) and KEY not in str(raised.value)
    assert requests[0]["headers"]["authorization"] == f"Bearer {KEY}"


def test_a_few_refused_inputs_stop_no_run_and_a_label_is_its_answer_alone(tmp_path):
    def answer(prompt):
        if "{2" in prompt:
            return (400, {"error": "too long"}) if "{2}" in prompt else completion("\ud83d")
        return completion([{"type": "text", "text": x} for x in ("<think>\nHm</think>\n", "Yes")])

    with chat_server(answer) as (url, _):
        for _ in range(2):
            with pytest.warns(tsg.InputWarning, match=r"no label for 11 .*'text \{2.*too long"):
                assert label(url, tmp_path / "labels").labels == [[Label("Yes")]] * 19


def test_a_server_may_want_another_name_for_the_limit_and_give_no_probabilities():
    def answer(_):
        refusals = {"max_tokens": "use max_completion_tokens", "logprobs": "no logprobs here"}
        said = [words for field, words in refusals.items() if field in requests[-1]]
        return (400, {"error": said[0]}) if said else completion("Yes")

    with chat_server(answer) as (url, requests), pytest.warns(tsg.InputWarning, match="0 or 1"):
        assert open_teacher(url).chances(["Is it?"], "yes", "no") == [1]


def test_a_server_that_is_slow_or_down_is_named(monkeypatch):
    monkeypatch.setattr(server_teacher, "_RETRIES", 0)
    monkeypatch.setattr(server_teacher, "_TIMEOUT_SECONDS", 0.3)
    slow = chat_server(lambda _: time.sleep(1) or completion("a"))
    with slow as (url, _), pytest.raises(tsg.InputError, match=f"{url[:-3]} did not answer within"):
        label(url, None)
    with pytest.raises(tsg.InputError, match=f"{url[:-3]} cannot be reached"):
        label(url, None)


def test_the_key_of_an_openai_account_goes_to_no_other_server(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, KEY)
    with chat_server(completion) as (url, requests):
        label(url, None)
        with pytest.raises(tsg.InputError, match="not in the URL") as raised:
            open_teacher(url.replace("//", f"//me:{KEY}@"))
    assert KEY not in repr(requests) + str(raised.value)


def test_a_file_of_something_else_is_left_alone(tmp_path):
    for text in ("my notes", '{"source": "a", "target": "b"}', '{"request": "a"}', '{"source": ['):
        (tmp_path / "file").write_text(text)
        with pytest.raises(tsg.InputError, match="line 1: is not a teacher's label"):
            LabelFile(tmp_path / "file")
        assert (tmp_path / "file").read_text() == text


def test_a_local_teacher_writes_in_int8_where_it_can(translator):
    teacher = open_teacher(translator)
    labels = [x.text for _, (x,) in teacher.write(SOURCES, 1, 0)]
    assert teacher.is_exported and sum(map(str.__eq__, labels, TARGETS)) > len(TARGETS) / 2
    assert teacher.writer._runner.network.compute_type.startswith("int8")
    recurrent = open_teacher(tiny_model(architecture="recurrent"))
    assert not recurrent.is_exported and recurrent.identity != teacher.identity


def test_a_teacher_that_int8_breaks_writes_in_float32(tmp_path, monkeypatch):
    def grow_one_unit(network, model):
        """In float32 this changes nothing. In int8 the other units round to zero."""
        factors = np.ones_like(network.weights["decoder.output_norm"])
        factors[0] = 1e5
        network.weights["decoder.output_norm"] = network.weights["decoder.output_norm"] * factors
        network.weights["head"] = network.weights["head"] / factors

    monkeypatch.setattr("tfseqgen.export.ctranslate2.export.smooth", grow_one_unit)
    model = load("llama3")
    (norm,) = (x for x in model.backbone.weights if "output_norm" in x.path)
    norm.assign(10 * norm)  # As sure of its tokens as a trained model is.
    with pytest.raises(tsg.InputError, match="int8 breaks this model"):
        model.export(tmp_path / "out", format="ctranslate2", quantization="int8")
    assert not (tmp_path / "out").exists()
    with pytest.warns(tsg.InputWarning, match="runs in float32"):
        teacher = open_teacher(model, max_length=6)
    with warnings.catch_warnings(action="ignore"):
        expected = model.generate(SOURCES[:4], max_length=6)
    assert [x.text for _, (x,) in teacher.write(SOURCES[:4], 1, 0)] == expected


@pytest.mark.skipif(not llama_server.is_installed(), reason="needs llama-server")
def test_llama_cpp_as_the_teacher_writes_and_judges(tmp_path, monkeypatch):
    load("qwen3").export(tmp_path, format="gguf", check=False)
    flags = ["--grammar", 'root ::= "yes" | "no"']
    with llama_server.llama_server(tmp_path / "model.gguf", *flags) as server:
        monkeypatch.setenv("TFSEQGEN_TEACHER_KEY", server.key)
        labelled = label(f"{server.url}/v1", None)
    assert len(labelled.labels) == len(TEXTS)
    assert {x.text for (x,) in labelled.labels} <= {"yes", "no"}


def test_faulty_labels_go_and_the_reward_chooses_among_the_rest():
    labels = {
        "empty": [Label(" ")],
        "cut": [Label("a long", is_cut=True)],
        "loop": [Label("我不知道" * 7)],
        "ha " * 20: [Label("ha " * 20)],
        "several": [Label("a"), Label("the longest", is_cut=True), Label("abc ")],
        "poor": [Label("a")],
        "code": [Label("if x:\n" + " " * 40 + "y  # " + "-" * 40)],
    }
    labelled = Labelled(list(labels), list(labels.values()), 0.0)
    chosen = choose_labels(labelled, lambda samples: list(map(len, samples.outputs)), keep=0.75)
    assert chosen.sources == ["ha " * 20, "several", "code"] and chosen.targets[1] == "abc"
    assert chosen.dropped == {"empty": 1, "cut": 1, "repeating": 1, "low": 1}


def test_a_judge_gives_the_chance_of_yes_and_asks_about_a_pair_in_both_orders():
    def answer(prompt):
        if "Answer A or B" in prompt:  # It prefers "good", and otherwise the first place.
            return completion("B" if "Output B: good" in prompt else "A.")
        shares = (
            {"Yes": 0.3, " yes": 0.3, "No": 0.2, "Well": 0.2} if "good" in prompt else {"Hm": 1}
        )
        top = [{"token": token, "logprob": math.log(x)} for token, x in shares.items()]
        return completion("Yes", logprobs={"content": [{**top[0], "top_logprobs": top}]})

    with chat_server(answer) as (url, requests):
        samples = tsg.rewards.Samples(outputs=["good", "{bad}"], sources=["Hi", "Hi"])
        with pytest.warns(tsg.InputWarning, match="did not always answer yes or no"):
            assert tsg.rewards.Ask(url, "Is it kind?")(samples).tolist() == [
                pytest.approx(0.75),
                None,
            ]
        judge = tsg.rewards.Ask(url, "Which is kinder?")
        assert judge.compare(None, ["good", "bad", "x"], ["bad", "good", "y"]).tolist() == [
            1,
            0,
            0.5,
        ]
    assert "Input: Hi\n\nOutput: good\n\nIs it kind? Answer yes or no." in repr(requests).replace(
        "\\n", "\n"
    )


def test_a_local_judge_weighs_the_models_own_probabilities():
    model = load("qwen3")
    openings = [[x, x.capitalize(), f" {x}", f" {x.capitalize()}"] for x in ("the", "un")]
    teacher = open_teacher(tsg.models.ExportedGenerator.of(model, quantization="float32"))
    (row,), _ = model.preprocessor.source_rows(["a dog"])

    def chance(texts):
        rows = model.target_tokenizer.encode(texts)
        return sum(
            np.exp(model.token_log_probs(tf.constant([row]), tf.constant([x])).numpy().sum())
            for x in rows
        )

    first, second = map(chance, openings)
    assert teacher.chances(["a dog"], "the", "un") == pytest.approx(
        [first / (first + second)], 1e-3
    )
