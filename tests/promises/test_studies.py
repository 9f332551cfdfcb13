"""Studies of format 1 open with every answer and every edit."""

import shutil
from pathlib import Path

import pytest

import tfseqgen as tsg
from tests.ratings.studies import PROMPTS, lines_of, number_for, question_for, rater, study_of
from tfseqgen.ratings.log import study_path

EDITS = {
    "pairs.jsonl": [
        ("beside a choice", "good prompt 0"),
        ("beside a skip", "bad prompt 2"),
        ("beside a tie", "good prompt 1"),
    ],
    "scores.jsonl": [("beside a score", "good prompt 0"), ("beside a skip", "good prompt 1")],
}
SETTINGS = {"pairs.jsonl": {}, "scores.jsonl": {"models": ["good"], "scale": [1, 5]}}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).with_name("files") / "2/edited_studies", tmp_path / "s")


def edits_read(path):
    choices = [x for x in tsg.ratings.read_ratings(path) if isinstance(x, tsg.ratings.Choice)]
    return sorted((x.chosen, x.rejected) for x in choices if x.chosen.startswith("beside"))


@pytest.mark.parametrize("name", EDITS)
def test_every_edit_reaches_the_ratings_once_though_a_crash_splits_the_upgrade(folder, name):
    path = folder / name
    old_study, old_ratings = study_path(path).read_bytes(), lines_of(path)
    assert len(edits_read(path)) == len(EDITS[name])
    for _ in range(2):
        study_path(path).write_bytes(old_study)
        with study_of(path, prompts=PROMPTS[:6], **SETTINGS[name]):
            assert edits_read(path) == EDITS[name]
    for old, new in zip(old_ratings, lines_of(path), strict=False):
        assert new.items() >= old.items()


def test_its_raters_go_on_and_can_undo(folder):
    path = folder / "pairs.jsonl"
    with study_of(path, prompts=PROMPTS[:6]) as study:
        found = study.summary()
        assert (found.answers, found.prompts, found.win_rate) == ({"weiss": 2, "bo": 1}, 2, 0.75)
        assert study.namesakes("Weiß") == [{"id": "weiss", "name": "weiss", "answers": 3}]
        assert number_for(study, "weiss") == 4
        study.undo(rater("weiss"), 2)
        assert question_for(study, "weiss")["edits"] == ["beside a skip", None]
    assert edits_read(path) == EDITS["pairs.jsonl"]


def test_one_that_is_refused_stays_as_it_was_and_a_newer_one_is_refused(folder):
    path = folder / "pairs.jsonl"
    before = path.read_text(), study_path(path).read_text()
    with pytest.raises(tsg.InputError, match="other prompts"):
        study_of(path, prompts=PROMPTS[1:])
    assert (path.read_text(), study_path(path).read_text()) == before
    study_path(path).write_text(before[1].replace('"format_version": 1', '"format_version": 9', 1))
    with pytest.raises(tsg.InputError, match="format version 9"):
        study_of(path)


def test_its_edits_are_read_though_nothing_was_rated(folder):
    (folder / "scores.jsonl").write_text("")
    assert edits_read(folder / "scores.jsonl") == [("beside a skip", "good prompt 1")]
