import io
import json
import re

import pandas as pd
import pytest

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER, shared
from tests.promises.state import briefly
from tfseqgen.cli import main

COLUMNS = "--source-column Q --target-column A"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [{"id": f"{n:03}", "Q": f"w{n % 200}", "A": "x y"} for n in range(400)]
    pd.DataFrame(rows).to_csv("t.csv", index=False, sep=";")


def test_a_table_is_trained_on_answered_and_scored(capsys, tmp_path):
    train = f"train --data t.csv {COLUMNS} --width 4 --depth 1 --heads 1 --epochs 1 --out m.keras"
    with briefly():
        assert main(train.split()) == 0
        assert "Training on 380 rows; held out: 20." in capsys.readouterr().err
        assert main(["generate", "m.keras", "--input", "t.csv", "--column", "q"]) == 0
        scored = tsg.models.load("m.keras").generate_scored([f"w{n % 200}" for n in range(400)])
    expected = [output for (output,) in scored]
    table = capsys.readouterr().out
    answered = pd.read_csv(io.StringIO(table), sep=";", dtype=str, keep_default_na=False)
    assert answered.pop("output").tolist() == [output.text for output in expected]
    assert answered.pop("finish_reason").tolist() == [output.finish_reason for output in expected]
    assert answered.equals(pd.read_csv("t.csv", sep=";", dtype=str))

    (tmp_path / "out.csv").write_text(table)
    assert main(f"score out.csv --column output --data t.csv {COLUMNS} --json".split()) == 0
    settings = json.loads(capsys.readouterr().out)["settings"]
    assert (settings["lines"], settings["references"]) == (200, 2)


@pytest.mark.parametrize(("name", "has_template"), [("llama", True), ("t5", False)])
def test_conversations_take_the_chat_template_if_there_is_one(name, has_template):
    turns = [{"role": role, "content": "a"} for role in ("user", "assistant") * 2]
    frame = pd.DataFrame({"messages": [turns]})
    with briefly():
        result = tsg.recipes.train(frame, start_from=FOLDER / name, epochs=1, verbose=0)
    assert result.model.preprocessor.chat == has_template


def test_a_column_of_messages_is_answered(capsys):
    turns = [{"role": role, "content": role} for role in ("system", "user", "assistant")]
    pd.DataFrame({"messages": [turns, turns[:2]]}).to_json("c.jsonl", orient="records", lines=True)
    flags = "--input c.jsonl --column messages --max-length 4"
    with briefly():
        assert main(["generate", str(FOLDER / "llama"), *flags.split()]) == 0
        expected = shared("llama").generate([turns[:2]] * 2, max_length=4)
    assert [json.loads(x)["output"] for x in capsys.readouterr().out.split("\n")[:-1]] == expected


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --data t.csv --out m.keras", "give --source-column and --target-column; its col"),
        ("train --data t.csv --source-column Q --out m.keras", "needs a --target-column"),
        ("train --data t.csv --source t.csv --out m.keras", "--source is for files of lines"),
        ("train --target t.csv --target-column A --out m.keras", "--target-column needs --data"),
        ("train --source t.csv --target absent --out m.keras", "looks like a table, .* --data"),
        ("generate m.keras --input t.csv --column Z", "no column 'Z'"),
        ("generate m.keras --input t.csv --column Q --output-column a", "has a column a already"),
        ("align --data t.csv --source-column Q", "give --source-column and --target-column"),
        ("embed t.csv --column Z --out m.keras", "no column 'Z'"),
        ("unpaired style t.csv t.csv --column Z --out m.keras", "no column 'Z'"),
    ],
)
def test_a_mistake_is_named(command, message, capsys):
    assert main(command.split()) == 2
    assert re.search(message, capsys.readouterr().err)


@pytest.mark.parametrize("name", ["t.xlsx", "t.json", "t.tsv"])
def test_each_kind_of_file_is_answered_in_its_own_format(name, capsysbinary, tmp_path):
    frame = pd.DataFrame({"q": ["café", "b"]})
    frame.to_excel("t.xlsx")
    (tmp_path / "t.json").write_text(frame.to_json(orient="records"), "utf-16")
    frame.to_csv("t.tsv", header=False, index=False, encoding="utf-16")
    asked, answered = ("1", "2") if name == "t.tsv" else ("q", "output")
    flags = f"--input {name} --column {asked} --max-length 3 --encoding utf-16"
    with briefly():
        assert main(["generate", str(FOLDER / "t5"), *flags.split()]) == 0
    (tmp_path / name).write_bytes(capsysbinary.readouterr().out)
    assert tsg.text.read_column(name, asked) == ["café", "b"]
    assert len(tsg.text.read_column(name, answered)) == 2
