import json

import numpy as np
import pytest

import tfseqgen as tsg
from tests.teaching.servers import chat_server, completion


@pytest.fixture
def reviews(folder):
    bad, good = tsg.datasets.reviews(1500)
    for name, texts in (("bad", bad), ("good", good[:200])):
        (folder / name).write_text("\n".join(texts), encoding="utf-8")


@pytest.mark.usefixtures("short_recipes")
def test_style_is_learned_both_ways_from_corpora_of_different_sizes(run, reviews, folder):
    status, out, _ = run("unpaired style bad good --width 32 --out style.keras --json")
    card = json.loads(out)
    assert (status, card["alarms"]) == (0, [])
    assert 'for the baseline "copy the source"' in card["verdict"]["sentence"]
    for metric in ("accuracy_to_a", "accuracy_to_b"):
        assert card["systems"]["model"][metric]["value"] > 80
        assert card["controls"]["copy the source"][metric]["value"] < 20
    (recorded,) = json.loads(run("show style.keras --json")[1])["runs"]
    assert recorded["scores"]["held out"][metric] == card["systems"]["model"][metric]["value"]
    (folder / "one").write_text("the soup was fresh .", encoding="utf-8")
    _, out, _ = run("generate style.keras --input one --to a")
    assert out.startswith("the soup was ")
    assert out.split()[3] not in (folder / "good").read_text(encoding="utf-8")
    status, _, err = run("generate style.keras --input one --to good")
    assert status == 2 and "one of a, b, not 'good'" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("style bad bad", "bad and bad hold the same texts"),
        ("translate bad good --teacher in.keras", "use distill"),
        ("style bad good --teacher in.keras --prompt Do", "has no {text}"),
        ("style bad en", "en: has only 5 texts"),
        ("style bad good --length 3", "--length applies only to summarize"),
        ("translate bad good --word-list en", "en, line 4: expected a word and its translation"),
    ],
)
def test_mistakes_are_refused_before_training(run, reviews, line, message):
    status, out, err = run(f"unpaired {line} --out a.keras")
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


def test_a_teachers_labels_are_tidied_judged_and_kept_and_the_better_prompt_is_used(
    reviews, folder
):
    bad, good = ((folder / name).read_text("utf-8").splitlines() for name in ("bad", "good"))
    edits = tsg.recipes.StyleTransfer(bad, good, width=8)
    rewrites = dict(zip(bad, edits.edit(bad, to="b"), strict=True))
    rewrites |= dict(zip(good, edits.edit(good, to="a"), strict=True))

    def answer(prompt):
        if not prompt.endswith("Rewrite:"):  # It copies an example, as small teachers do.
            return completion(prompt.splitlines()[1])
        source = prompt.splitlines()[-2].removeprefix("Text: ")
        text = source if "soup" in source else rewrites[source].replace(" .", ".")
        return completion(f'Rewrite: "{text.capitalize()}"\n\nI have changed its mood.')

    with chat_server(answer) as (url, requests):
        counts = []
        for _ in range(2):
            recipe = tsg.recipes.StyleTransfer(
                bad[:150], good[:150], teacher=url, labels="labels.jsonl", width=8
            )
            recipe._ask_teacher(minutes=10)
            counts.append(len(requests))
    assert counts[0] == counts[1]
    for to, proposals in recipe.proposals.items():
        assert proposals.prompt.endswith("Rewrite:") and proposals.accepted_share > 0.5
        assert all(label == rewrites[text] for text, label in proposals.labels.items())
        assert any("soup" in text for text in proposals.rejected)
        pairs = dict(zip(*recipe._pseudo_pairs(500, np.random.default_rng(0))[to], strict=True))
        assert proposals.labels.keys() <= pairs.keys()


def test_a_teacher_whose_every_label_is_rejected_is_named(run, reviews, folder):
    with chat_server(lambda prompt: completion("I cannot do that.")) as (url, _):
        flags = f"--teacher {url} --prompt Do:{{text}} --reverse-prompt Undo:{{text}} --width 8"
        status, _, err = run(f"unpaired style bad good {flags} --minutes 0.1 --out a.keras")
    assert status == 2 and "labels were accepted" in err and not (folder / "a.keras").exists()
