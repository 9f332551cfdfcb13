import json

import pytest

import tfseqgen as tsg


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
        ("style bad en", "en: has only 5 texts"),
        ("style bad good --length 3", "--length applies only to summarize"),
        ("translate bad good --word-list en", "en, line 4: expected a word and its translation"),
    ],
)
def test_mistakes_are_refused_before_training(run, reviews, line, message):
    status, out, err = run(f"unpaired {line} --out a.keras")
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err
