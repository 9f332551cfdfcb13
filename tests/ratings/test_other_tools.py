"""Ratings as TRL has them, and from several sittings."""

import json

import pytest

import tfseqgen as tsg
from tfseqgen.ratings import Choice, Scored


def read(folder, *rows):
    (folder / "r.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tsg.ratings.read_ratings(folder / "r.jsonl")


def said(role, content):
    return [{"role": role, "content": content}]


def test_labels_are_scores(tmp_path):
    expected = [Scored("p", "a", 1), Scored("p", "b", 0)]
    rows = [{"prompt": "p", "completion": x, "label": x == "a"} for x in "ab"]
    assert read(tmp_path, *rows) == expected
    (tmp_path / "r.csv").write_text("prompt,completion,label\np,a,TRUE\np,b,FALSE\n")
    assert tsg.ratings.read_ratings(tmp_path / "r.csv") == expected
    with pytest.raises(tsg.InputError, match="line 1: the label must be true or false"):
        read(tmp_path, {**rows[0], "label": "maybe"})


def test_prompts_may_be_implicit_and_texts_messages(tmp_path):
    prompt, good, bad = said("user", "Sky?"), said("assistant", "Blue"), said("assistant", "Red")
    rows = [
        {"prompt": prompt, "chosen": good, "rejected": bad},
        {"chosen": prompt + good, "rejected": prompt + bad},
        {"prompt": "Sky?", "chosen": prompt + good, "rejected": prompt + bad},
    ]
    assert read(tmp_path, *rows) == [Choice(prompt, "Blue", "Red")] * 3
    row = {"chosen": "The sky is blue", "rejected": "The sky is black"}
    assert read(tmp_path, row) == [Choice("The sky is", " blue", " black")]


@pytest.mark.parametrize("scales", [([1, 5], [1, 10]), (5, 10)])
def test_two_sittings_are_put_on_the_first_ones_scale(scales, tmp_path):
    scores = [(4, scales[0]), (10, scales[1]), (5.5, scales[1])]
    rows = [{"prompt": "p", "completion": "c", "score": x, "scale": y} for x, y in scores]
    with pytest.warns(tsg.InputWarning, match="line 2: .* 2 scores are put on 1 to 5"):
        assert [rating.score for rating in read(tmp_path, *rows)] == [4, 5, 3]


def test_openais_pairs_alpacas_history_and_rated_conversations(tmp_path):
    prompt = said("user", "hi") + said("assistant", "yo") + said("user", "Sky?")
    good, bad = said("assistant", "Blue"), said("assistant", "Red")
    rows = [
        {"input": {"messages": prompt}, "preferred_output": good, "non_preferred_output": bad},
        {"instruction": "Sky?", "history": [["hi", "yo"]], "chosen": "Blue", "rejected": "Red"},
        {"messages": prompt + bad, "label": False},
    ]
    assert read(tmp_path, *rows) == [Choice(prompt, "Blue", "Red")] * 2 + [Scored(prompt, "Red", 0)]
