import json
import subprocess
import sys
from pathlib import Path

import pytest

import tfseqgen as tsg
from tfseqgen.recipes.job import Job

PAIRS = "the black dog sees a cat . ||| le chien noir voit un chat .\n ||| le chien\n"
LINKS = "0-0 1-2 2-1 3-3 4-4 5-5 6-6"


def test_it_trains_saves_and_writes_a_line_for_each_pair(run, folder):
    lines = map(" ||| ".join, zip(*tsg.datasets.phrases(500), strict=True))
    (folder / "pairs").write_text(PAIRS + "\n".join(lines), encoding="utf-8")
    status, out, err = run("align -i pairs --out out.keras --word-list words.tsv")
    assert (status, out.splitlines()[:2], out.count("\n")) == (0, [LINKS, ""], 502)
    assert err.count("passed over 1 of 502 pairs with an empty side") == 1
    assert "\ndog\tchien\t" in (folder / "words.tsv").read_text(encoding="utf-8")
    assert run("align -i pairs --model out.keras")[1] == out


def test_a_run_resumes_though_it_is_to_write_something_else(run, folder, monkeypatch, eagerly):
    monkeypatch.setattr(Job, "finish", lambda self: None)  # As if killed at the last moment.
    command = "align --source en --target fr --checkpoint kept --epochs 1"
    assert run(command)[0] == 0
    assert "Resumed from its end" in run(f"{command} --method union --confidence")[2]


def test_confidences_scores_and_a_heat_map(run, folder, aligner, eagerly):
    aligner.save("aligner.keras")
    (folder / "pairs").write_text(PAIRS, encoding="utf-8")
    (folder / "gold").write_text("0-0 1-2 2-1 3-3 4-4 5-5 6-5\n", encoding="utf-8")
    command = "align -i pairs --model aligner.keras"
    status, out, err = run(f"{command} --json --gold gold --heat-map map.svg")
    assert status == 0 and min(json.loads(out.splitlines()[0])["confidences"]) > 0.5
    scores = json.loads(err.splitlines()[-1])["systems"]["links"]
    assert scores["aer"]["value"] == pytest.approx(100 / 7)
    assert ">chien<" in (folder / "map.svg").read_text(encoding="utf-8")
    brief, whole = (run(f"{command} --gold gold {flag}")[2] for flag in ("", "--details"))
    assert "Too few examples to tell: the alignment error rate is 14.29 for the links" in brief
    assert "f1" in whole and "f1" not in brief
    assert run(f"{command} --confidence")[1].startswith(("0-0:0.9", "0-0:1.0"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--source en", "either --source and --target, or --input"),
        ("--source en --target short", "en has 5 lines but short has 1"),
        ("-i en", "en, line 1: has no |||"),
        ("--source en --target fr --model in.keras", "holds a Seq2Seq"),
        ("--source en --target fr --model in.keras --epochs 2", "--model does not train"),
        ("--source en --target fr --word-list fr", "would replace fr (target)"),
        ("--source en --target fr --method union --threshold 0.3", "not to union"),
        ("--source en --target fr --gold short", "short: a gold link of pair 1 lies outside"),
    ],
)
def test_mistakes_are_refused_before_training(run, folder, flags, message):
    (folder / "short").write_text("0-9\n", encoding="utf-8")
    status, out, err = run(f"align {flags}")
    assert (status, out, err.count("\n")) == (2, "", 1) and message in err


def test_a_word_list_may_not_replace_the_redirected_links(folder):
    line = "-m tfseqgen align --source en --target fr --word-list links"
    with (folder / "links").open("wb") as links:
        done = subprocess.run([sys.executable, *line.split()], stdout=links, stderr=-1, check=False)
    assert done.returncode == 2 and b"links: the command's own output is redirected" in done.stderr


def test_tags_are_projected_and_pairs_scored(run, folder, aligner, eagerly):
    aligner.save("aligner.keras")
    (folder / "pairs").write_text(PAIRS, encoding="utf-8")
    (folder / "tags").write_text("O B-COLOUR B-PET O O B-PET O\n\n", encoding="utf-8")
    command = "align -i pairs --model aligner.keras --tags tags"
    assert run(f"{command} --scores scores")[1] == "O B-PET B-COLOUR O O B-PET O\n\n"
    good, blank = tsg.text.read_lines(folder / "scores")
    assert float(good) > 0 and blank == "-inf"
    for ending in ("", "\n\n\n\n"):
        (folder / "tags").write_text(f"O B-COLOUR B-PET O O B-PET O{ending}", encoding="utf-8")
        assert run(command)[1] == "O B-PET B-COLOUR O O B-PET O\n\n"
    (folder / "tags").write_text("O O\n\n", encoding="utf-8")
    assert "tags, line 1: has 2 tags for 7 source words" in run(command)[2]


def test_an_encoder_says_its_cost_and_is_saved_with_the_aligner(run, folder, monkeypatch, eagerly):
    monkeypatch.setattr("tfseqgen.recipes.aligning.run._MANY_PAIRS", 5)
    encoder = Path(__file__).parents[1] / "pretrained" / "files" / "bert"
    command = "align --source en --target fr"
    status, out, err = run(f"{command} --encoder {encoder} --epochs 1 --out out.keras")
    assert (status, out.count("\n")) == (0, 5) and "The encoder will take about" in err
    assert run(f"{command} --model out.keras")[1] == out
    assert "cannot be exported" in run(f"{command} --model out.keras --export served")[2]


def test_the_recipe_takes_texts_and_keeps_what_the_command_prints(folder, aligner, capsys, eagerly):
    aligner.save("aligner.keras")
    source, target = PAIRS.partition("\n")[0].split(" ||| ")
    result = tsg.recipes.align([source], [target], model="aligner.keras")
    assert str(result) == str(result.pairs[0].alignment) == LINKS
    assert capsys.readouterr().out == ""
