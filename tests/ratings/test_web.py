import json
import threading

import keras
import pytest
import scipy.stats

import tfseqgen as tsg
from tests.ratings.studies import (
    CHAT,
    PROMPTS,
    TOOLS,
    Echo,
    lines_of,
    number_for,
    place_of,
    question_for,
    rater,
    study_of,
)
from tfseqgen.data.messages import Messages
from tfseqgen.ratings import Choice, read_ratings
from tfseqgen.ratings.log import sole_writer, study_path
from tfseqgen.ratings.questions import QuestionMaker
from tfseqgen.ratings.web.server import make_app
from tfseqgen.ratings.web.summary import krippendorff_alpha

ANN, BO = rater("Ann"), rater("Bo")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ratings.jsonl"


def rate_all(study, name, verdict_of):
    while question := question_for(study, name):
        study.answer(rater(name), question["number"], verdict_of(question))


def test_a_blind_comparison_by_two_raters_survives_restarts_and_counts_nothing_twice(path):
    places = []
    for name in ["Ann", "Bo", " Ann "] * 9:
        with study_of(path) as study:
            assert ".keras" not in json.dumps(study.state(rater(name), patience=None))
            if question := question_for(study, name):
                places.append(place_of("good", question))
                verdict = "tie" if question["number"] == 1 else places[-1]
                for _ in range(2):
                    study.answer(rater(name), question["number"], verdict)
    found = study.summary()
    assert sum(found.answers.values()) == 19 + 4 and set(found.answers) == {"Ann", "Bo"}
    assert (found.prompts, found.win_rate, found.shared) == (20, 0.95, 4) and {*places} == {0, 1}
    expected = scipy.stats.binomtest(19, 20).proportion_ci(method="exact")
    assert found.interval == pytest.approx(tuple(expected))
    assert "Raters prefer good.keras" in str(found)
    assert "agree on 4 of 4 shared prompts" in str(found) and "are the same" in str(found)
    ratings = read_ratings(path)
    assert len(ratings) == 22 and all(each.chosen.startswith("good") for each in ratings)


@pytest.mark.parametrize("differing", [range(6), range(0, 21, 4), range(24, 30)])
def test_equal_replies_count_wherever_they_are(path, differing):
    prompts = [f"prompt {number}" for number in range(30)]
    equal = [text for number, text in enumerate(prompts) if number not in differing]
    with study_of(path, [Echo("good", equal), Echo("bad", equal)], prompts=prompts) as study:
        rate_all(
            study, "Ann", lambda x: place_of("good" if x["number"] == differing[0] else "bad", x)
        )
    found = study.summary()
    assert (found.wins, found.losses, found.ties, found.equal) == (1, 5, 0, 24)
    assert "43.3% of 30 prompts" in str(found) and "Neither" in str(found)


def test_equal_replies_count_only_as_far_as_the_raters_have_come(path):
    equal = ["prompt 1", *PROMPTS[3:10]]
    with study_of(path, [Echo("good", equal), Echo("bad", equal)]) as study:
        study.answer(ANN, 0, place_of("good", question_for(study, "Ann")))
        study.answer(BO, number_for(study, "Bo"), "skip")
        assert (number_for(study, "Ann"), number_for(study, "Bo")) == (2, 10)
    assert (study.summary().prompts, study.summary().win_rate) == (2, 0.75)


def test_models_that_always_agree_are_given_as_the_reason(path):
    with study_of(path, [Echo("good", PROMPTS), Echo("bad", PROMPTS)]) as study:
        assert "same reply to all 20 prompts" in str(study.summary())
        assert question_for(study, "Ann") is None


def test_a_missing_agreement_has_its_reason(path):
    with study_of(path, ["a"], [1, 5]) as study:
        study.answer(ANN, number_for(study, "Ann"), 4)
        study.answer(BO, number_for(study, "Bo"), "skip")
        study.answer(BO, number_for(study, "Bo"), 4)
        assert "no prompt in common" in str(study.summary())
        study.answer(BO, 0, 4)
        assert "1 of 1 shared prompt. Krippendorff's alpha needs more" in str(study.summary())


def test_alpha_is_that_of_krippendorffs_own_example():
    units = [[1, 1, 1], [2, 2, 3, 2], [3] * 4, [3] * 4, [2] * 4, [1, 2, 3, 4], [4] * 4]
    units += [[1, 1, 2, 1], [2] * 4, [5] * 3, [1, 1]]
    assert krippendorff_alpha(units) == pytest.approx(0.849, abs=5e-4)
    assert krippendorff_alpha([[5, 5, 4]]) is None


def test_undo_takes_back_one_answer_of_one_rater_and_a_closed_tab_loses_no_prompt(path):
    with study_of(path, ["a"], [1, 5], PROMPTS[:3]) as study:
        for name, score in (("Ann", 2), ("Ann", 3), ("Bo", 5)):
            study.answer(rater(name), number_for(study, name), score)
        assert number_for(study, "Bo") == 2
        last = study.state(ANN)["last"]
        study.undo(ANN, last)
        study.undo(ANN, last)
        assert [x.score for x in read_ratings(path)] == [2, 5]
        study.answer(ANN, number_for(study, "Ann"), "skip")
        assert number_for(study, "Ann") == 2


@pytest.mark.parametrize("verdict", [0, 1, "tie", "skip"])
@pytest.mark.parametrize("edits", [["A", None], [None, "B"], ["A", "B"]])
def test_edits_outlast_any_verdict_an_undo_and_a_restart_and_win_nothing(path, verdict, edits):
    with study_of(path) as study:
        replies = question_for(study, "Ann")["replies"]
        study.edit(ANN, 0, edits)
        study.answer(ANN, 0, verdict)
    expected = {Choice("prompt 0", *pair) for pair in zip(edits, replies, strict=True) if pair[0]}
    rated = [] if isinstance(verdict, str) else [replies[verdict], replies[1 - verdict]]
    assert set(read_ratings(path)) == expected | ({Choice("prompt 0", *rated)} if rated else set())
    assert ("edit_of" in lines_of(path)[0]) == bool(rated)
    with study_of(path) as study:
        assert study.summary().prompts == (verdict != "skip")
        study.undo(ANN, 0)
    with study_of(path) as study:
        assert question_for(study, "Ann")["edits"] == edits
        assert (study.summary().win_rate, study.summary().edits) == (None, len(expected))
        assert sorted(read_ratings(path), key=repr) == sorted(expected, key=repr)
        study.edit(ANN, 0, ["", replies[1]])
    assert not lines_of(path)


@pytest.mark.parametrize(("first", "second"), [(0, 1), (0, "tie"), ("tie", 1), ("skip", "tie")])
def test_a_second_answer_replaces_the_first(path, first, second):
    with study_of(path) as study:
        replies = question_for(study, "Ann")["replies"]
        study.answer(ANN, 0, first)
        study.answer(ANN, 0, second)
    with study_of(path) as study:
        assert (study.summary().answers, study.summary().ties) == ({"Ann": 1}, second == "tie")
    assert [x["chosen"] for x in lines_of(path)] == ([] if second == "tie" else [replies[1]])


def test_two_people_of_one_name_are_kept_apart_and_as_typed(path):
    one, other = rater("Jo Weiß", "1"), rater("Jo Weiß", "2")
    with study_of(path, ["a"], [1, 5]) as study:
        study.answer(one, 0, 1)
        study.undo(other, 0)
        study.answer(other, 0, 5)
    with study_of(path, ["a"], [1, 5]) as study:
        assert study.summary().answers == {"Jo Weiß": 1, "Jo Weiß (2)": 1}
        assert [x["id"] for x in study.namesakes("jo  WEISS")] == ["1", "2"]
    assert [(x["rater"], x["score"]) for x in lines_of(path)] == [("Jo Weiß", 1), ("Jo Weiß", 5)]


def test_a_restart_keeps_the_token_and_each_raters_question(path):
    with study_of(path) as first:
        for name in ("Ann", "Bo"):
            first.answer(rater(name), number_for(first, name), 0)
        asked = {name: question_for(first, name) for name in ("Ann", "Bo")}
    with study_of(path) as second:
        assert {name: question_for(second, name) for name in ("Bo", "Ann")} == asked
    assert first.files.token == second.files.token and asked["Ann"] != asked["Bo"]


def test_a_conversation_is_stored_as_messages_and_a_restart_goes_by_its_roles(path):
    prompts = [Messages(CHAT, TOOLS)]
    with study_of(path, prompts=prompts) as study:
        labels = [turn["label"] for turn in question_for(study, "Ann")["turns"]]
        assert labels == ["tools", "system", "user", "tool call", "tool"]
        study.answer(ANN, 0, "tie", ["Yes.", None])
    with study_of(path, prompts=prompts) as study:
        study.answer(BO, number_for(study, "Bo"), 0)
    assert [(x.prompt, x.prompt.tools) for x in read_ratings(path)] == [(CHAT, TOOLS)] * 2
    for other in (CHAT, Messages([{**CHAT[0], "role": "user"}, *CHAT[1:]], TOOLS)):
        with pytest.raises(tsg.InputError, match="other prompts"):
            study_of(path, prompts=[other])


def test_whatever_would_mix_or_double_the_answers_is_refused_and_changes_nothing(path):
    good, bad = Echo("good"), Echo("bad")
    bad.weights = [keras.Variable([1.0])]
    with study_of(path, [good, bad]) as study:
        study.answer(ANN, 0, 0)
    files = {file: file.read_bytes() for file in (path, study_path(path))}

    def refused(cause, models=(good, bad), **settings):
        with pytest.raises(tsg.InputError, match=cause):
            study_of(path, models, **settings)

    refused("other prompts", prompts=PROMPTS[1:])
    refused("begun with the models", [good, Echo("other")])
    refused("begun with the temperature", temperature=0.5)
    for file, data in files.items():
        file.unlink()
        refused(f"{file.name}: is missing")
        assert not file.exists()
        file.write_bytes(data)
    study_path(path).write_bytes(files[study_path(path)].splitlines(keepends=True)[0])
    refused("does not go with")
    study_path(path).write_bytes(files[study_path(path)])
    bad.system_prompt = "Be brief."
    refused("bad.keras had another system prompt")
    bad.weights[0].assign([2.0])
    refused("bad.keras had other weights")
    with sole_writer(path):
        for second, model in ((tsg.ratings.rate_on_web, {"a": good}), (tsg.ratings.rate, good)):
            with pytest.raises(tsg.InputError, match="another run"):
                second(model, PROMPTS, path)
    assert {file: file.read_bytes() for file in files} == files


def test_a_pair_takes_more_than_two_draws_only_while_they_are_the_same():
    class Stubborn:
        def generate(self, prompts, sampler):
            calls.append("".join(prompts))
            varies = {"a": True, "b": len(calls) == 2, "c": False}
            return [f"{text}{row * varies[text]}" for row, text in enumerate(prompts)]

    calls = []
    questions = QuestionMaker([Stubborn()], list("abc"), True, None, 0).questions(0, 3)
    assert calls == ["aabbcc", "bbcc", "cccc"]
    assert [question.is_moot for question in questions] == [False, False, True]


def test_nobody_waits_on_the_model_or_on_a_rater_who_does(path):
    class Held(Echo):
        def generate(self, prompts, sampler=None):
            written.extend(prompts)
            assert "0" in prompts or release.wait(60)
            return super().generate(prompts)

    written, release = [], threading.Event()
    with study_of(path, [Held("a")], [1, 5], [*map(str, range(1000))]) as study:
        for _ in range(2):
            study.answer(ANN, number_for(study, "Ann"), 3)
        waiter = threading.Thread(target=question_for, args=[study, "Ann"])
        waiter.start()
        study.answer(BO, number_for(study, "Bo"), 3)
        assert study.state(BO)["waiting"] and waiter.is_alive()
        release.set()
        waiter.join()
        assert (number_for(study, "Ann"), number_for(study, "Bo")) == (2, 3)
    assert 4 <= len(written) < 16


def test_a_models_error_comes_before_the_link_or_is_kept_from_the_raters(path, capsys):
    class Failing(Echo):
        def generate(self, prompts, sampler=None):
            if "prompt 2" in prompts:
                raise tsg.InputError("secret.keras cannot")
            return super().generate(prompts)

    with pytest.raises(tsg.InputError, match="cannot"):
        tsg.ratings.rate_on_web({"other": Failing("a")}, PROMPTS[1:], path, port=0)
    with study_of(path, [Failing("a")], [1, 5]) as study:
        study.answer(ANN, 0, 3)
        body = {"rater": "Ann", "question": number_for(study, "Ann"), "verdict": 4}
        reply = make_app(study).test_client().post(f"/answer?token={study.files.token}", json=body)
    assert "Your answers are saved" in reply.json["error"] and "secret" not in reply.text
    assert "from prompt 3 on: secret.keras cannot" in capsys.readouterr().err
    assert [x["score"] for x in lines_of(path)] == [3, 4]


def test_the_server_needs_the_token_and_refuses_what_is_no_answer(path):
    with study_of(path) as study:
        client, query = make_app(study).test_client(), f"?token={study.files.token}"
        assert client.get("/").status_code == client.post("/state?token=é").status_code == 403
        assert "question" in client.post(f"/state{query}", json={"rater": "Ann"}).json
        wrongs = [{"verdict": 2}, {"verdict": True}, {"verdict": None}, {"question": 99}]
        wrongs += [{"rater": " "}, {"rater_id": []}, {"edits": "ab"}, {"edits": [1, None]}]
        for wrong in [*wrongs, {"edits": ["a" * 2**22, None]}]:
            body = {"rater": "Ann", "question": 0, "verdict": 0, **wrong}
            reply = client.post(f"/answer{query}", json=body)
            assert reply.status_code in (400, 413) and reply.json["error"]
    assert not path.read_text()
