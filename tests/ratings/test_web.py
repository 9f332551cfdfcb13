import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import scipy.stats

import tfseqgen as tsg
from tfseqgen.ratings.questions import QuestionMaker
from tfseqgen.ratings.web.server import make_app
from tfseqgen.ratings.web.study import Study
from tfseqgen.ratings.web.summary import krippendorff_alpha

PROMPTS = [f"prompt {number}" for number in range(20)]


class Echo:
    is_conditional = True

    def __init__(self, word):
        self.word = word

    def generate(self, prompts, sampler=None):
        return ["same" if text == "prompt 3" else f"{self.word} {text}" for text in prompts]


def study_of(path, words=("good", "bad"), scale=None, prompts=PROMPTS):
    maker = QuestionMaker([Echo(word) for word in words], prompts, scale is None, None, 0)
    return Study(maker, [f"{word}.keras" for word in words], path, scale)


def test_a_blind_comparison_by_two_raters_survives_restarts_and_counts_nothing_twice(tmp_path):
    path, places = tmp_path / "ratings.jsonl", []
    for rater in ["Ann", "bo", " ann "] * 9:
        study = study_of(path)
        state = study.state(rater)
        if question := state.get("question"):
            assert ".keras" not in json.dumps(state)
            places.append([x.startswith("good") for x in question["replies"]].index(True))
            for _ in range(2):
                study.answer(
                    rater, question["number"], "tie" if question["number"] == 1 else places[-1]
                )
    found = study_of(path).summary()
    assert sum(found.answers.values()) == 19 + 4 and set(found.answers) == {"ann", "bo"}
    assert (found.prompts, found.win_rate, found.shared) == (20, 0.95, 4) and {*places} == {0, 1}
    expected = scipy.stats.binomtest(19, 20).proportion_ci(method="exact")
    assert found.interval == pytest.approx(tuple(expected))
    ratings = tsg.ratings.read_ratings(path)
    assert len(ratings) == 22 and all(each.chosen.startswith("good") for each in ratings)
    with pytest.raises(tsg.InputError, match="other prompts"):
        study_of(path, prompts=PROMPTS[1:])
    with pytest.raises(tsg.InputError, match="begun with the models"):
        study_of(path, words=("good", "other"))


def test_undo_takes_back_one_answer_of_one_rater_and_a_closed_tab_loses_no_prompt(tmp_path):
    path = tmp_path / "ratings.jsonl"
    study = study_of(path, ["a"], [1, 5], PROMPTS[:3])
    for rater, score in (("ann", 2), ("ann", 3), ("bo", 5)):
        study.answer(rater, study.state(rater)["question"]["number"], score, edit="better")
    assert study.state("bo")["question"]["number"] == 2
    study.undo("ann", 2)
    study.undo("ann", 2)
    assert [x.score for x in tsg.ratings.read_ratings(path)[:2]] == [2, 5]
    assert list(tsg.text.read_column(path, "edit")) == ["better"] * 2
    study.answer("ann", study.state("ann")["question"]["number"], "skip")
    assert study.state("ann")["question"]["number"] == 2


def test_alpha_is_that_of_krippendorffs_own_example():
    units = [[1, 1, 1], [2, 2, 3, 2], [3] * 4, [3] * 4, [2] * 4, [1, 2, 3, 4], [4] * 4]
    units += [[1, 1, 2, 1], [2] * 4, [5] * 3, [1, 1]]
    assert krippendorff_alpha(units) == pytest.approx(0.849, abs=5e-4)
    assert krippendorff_alpha([[5, 5, 4]]) is None


def test_the_server_needs_the_token_and_refuses_what_is_no_answer(tmp_path):
    client = make_app(study_of(tmp_path / "r.jsonl"), "secret").test_client()
    assert client.get("/").status_code == client.post("/state?token=é").status_code == 403
    assert "question" in client.post("/state?token=secret", json={"rater": "ann"}).json
    for wrong in ({"verdict": 2}, {"verdict": True}, {"question": 99}, {"rater": " "}, {"edit": 1}):
        body = {"rater": "ann", "question": 0, "verdict": 0, **wrong}
        assert client.post("/answer?token=secret", json=body).status_code == 400
    assert not (tmp_path / "r.jsonl").read_text()


def test_in_a_browser_at_the_width_of_a_phone(translator_file, tmp_path):
    width = 360
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    hostile = "<img src=x onerror=alert(1)>" + "w" * 80
    (tmp_path / "in").write_text(f"{hostile}\nA dog runs.\n")
    command = [sys.executable, "-m", "tfseqgen", "rate", translator_file, "--web", "--port", "0"]
    command += ["--input", tmp_path / "in", "--out", tmp_path / "r.jsonl"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server, playwright.sync_playwright() as driver:
        try:
            link = next(line for line in server.stderr if line.startswith("http://127.0.0.1:"))
            browser = driver.chromium.launch(
                executable_path=chromium, chromium_sandbox=os.geteuid() != 0
            )
            page = browser.new_page(viewport={"width": width, "height": 700})
            page.goto(link.strip())

            def settled():
                page.wait_for_selector("body:not([aria-busy]) main:not([hidden])")

            page.fill("#name", "Ann")
            page.keyboard.press("Enter")
            settled()
            assert page.text_content("#prompt") == hostile and not page.query_selector("img")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            page.dblclick("[data-key='2']")
            settled()
            page.keyboard.press("u")
            settled()
            page.keyboard.press("e")
            page.fill("#edit", "Mieux")
            page.keyboard.press("Escape")
            for key in "45":
                page.keyboard.press(key)
                settled()
            assert re.search("last one.*Answers: 2", page.text_content("#summary"), re.DOTALL)
        finally:
            server.terminate()
        assert "Answers: 2" in server.communicate(timeout=60)[0] and server.returncode == 0
    lines = map(json.loads, (tmp_path / "r.jsonl").read_text().splitlines())
    assert [(x["score"], x.get("edit")) for x in lines] == [(4, "Mieux"), (5, None)]
