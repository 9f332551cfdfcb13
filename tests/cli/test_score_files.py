"""Perfect answers score 100 in whatever form they come, and what cannot be lined up is refused."""

import io
import json
import sys
from pathlib import Path

import pandas as pd
import pytest
import sacrebleu

from tests.results.pages import Page
from tfseqgen.cli import main

SOURCES = ["a  cat", "007", "=1+1", "it's", "A cat", "twice", "twice", "code", "list"]
TARGETS = [f"answer {n} is w{n} x{n}" for n in range(7)]
TARGETS += ['printf("\\n");\nreturn 0 ;', "- first line\n- second line"]
TEST = pd.DataFrame({"source": SOURCES, "target": TARGETS})
ANSWERED = TEST.assign(output=TARGETS)
LINES = "".join(text.replace("\n", "\\n") + "\n" for text in TARGETS)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TEST.to_csv("test.csv", index=False)
    TEST.to_json("test.jsonl", orient="records", lines=True)
    TEST[::-1].to_parquet("test.parquet")
    TEST.set_axis(["q", "a"], axis=1).to_csv("qa.csv", index=False)
    ANSWERED[::-1].to_csv("sorted.csv", index=False)
    Path("lines.txt").write_text(LINES)


@pytest.fixture
def scored(capsys):
    def run(line):
        assert main(f"score {line} --metrics exact bleu --json".split()) == 0
        result = json.loads(capsys.readouterr().out)
        values = {round(x["value"]) for row in result["systems"].values() for x in row.values()}
        assert values == {1, 100}
        assert all(row["exact"]["value"] == 1 for row in result["systems"].values())
        return result

    return run


@pytest.mark.parametrize(
    "line",
    [
        "sorted.csv --column output --data test.csv",
        "sorted.csv lines.txt --references test.jsonl",
        "sorted.csv --references test.parquet test.csv",
        "sorted.csv --data sorted.csv",
        "sorted.csv --references sorted.csv --target-column target",
        "sorted.csv --data qa.csv --source-column q --target-column a",
        "sorted.csv --references lines.txt --sources test.csv",
        "lines.txt --references qa.csv --target-column a",
    ],
)
def test_tables_and_lines_go_together(scored, line):
    scored(line)


@pytest.mark.parametrize("step", [1, -1])
def test_sources_that_a_spreadsheet_changed_are_found(scored, step):
    changed = ["a cat ", "7", "2", "it\u2019s", *SOURCES[4:]]
    outputs = [*TARGETS[:-1], f"'{TARGETS[-1]}"]
    pd.DataFrame({"source": changed, "output": outputs})[::step].to_csv("out.csv", index=False)
    assert scored("out.csv --data test.csv")["settings"]["lines"] == 8


def test_one_row_for_each_source_is_enough_and_further_rows_are_left_out(scored):
    other = pd.DataFrame({"source": ["other"], "output": ["wrong"]})
    pd.concat([other, ANSWERED.drop(index=6)]).to_csv("out.csv", index=False)
    assert "out.csv: left out 1 rows" in scored("out.csv --data test.csv")["notes"][0]


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        (LINES, ""),
        (ANSWERED[::-1].to_csv(index=False), "--column output"),
        (ANSWERED[::-1].assign(finish_reason="stop").to_csv(index=False), ""),
        ("".join(json.dumps({"text": x, "log_prob": -1}) + "\n" for x in TARGETS), ""),
    ],
    ids=["lines", "a named column", "generate --column", "generate --json"],
)
def test_standard_input(scored, monkeypatch, data, flags):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data.encode())))
    assert list(scored(f"- --data test.csv {flags}")["systems"]) == ["standard input"]
    Path("saved.out").write_text(data)
    scored(f"saved.out --data test.csv {flags}")


@pytest.mark.parametrize(
    "flags",
    [
        "--data chats.jsonl",
        "--references chats.jsonl",
        "--data chats.csv --source-column messages",
        "--data answered.jsonl",
        "--data parted.jsonl",
    ],
)
def test_conversations_are_matched_by_their_prompts(scored, flags):
    def said(role, content):
        return [{"role": role, "content": content}]

    start = said("user", "Hi") + said("assistant", "Hello")
    prompts = [start + said("user", source) for source in SOURCES]
    chats = [x + said("assistant", y) for x, y in zip(prompts, TARGETS, strict=True)]
    frame = pd.DataFrame({"prompt": "Hi", "messages": chats})
    frame.to_csv("chats.csv")
    parted = pd.DataFrame({"prompt": prompts, "completion": [chat[-1:] for chat in chats]})
    answered = (parted if "parted" in flags else frame).assign(output=TARGETS)[::-1]
    for name, table in {"chats": frame, "parted": parted, "answered": answered}.items():
        table.to_json(f"{name}.jsonl", orient="records", lines=True)
    assert scored(f"answered.jsonl {flags}")["settings"]["lines"] == 8


@pytest.mark.parametrize("flag", ["--data", "--references"])
def test_alpacas_output_is_the_reference_and_its_input_is_matched(scored, flag):
    test = pd.DataFrame({"instruction": "Answer.", "input": SOURCES, "output": TARGETS})
    test.to_json("test.json", orient="records")
    answered = test.assign(output="wrong", new=TARGETS, new_finish_reason="stop")
    answered[::-1].to_excel("answered.xlsx")
    assert scored(f"answered.xlsx {flag} test.json")["settings"]["lines"] == 8


def test_a_column_that_names_the_system_is_no_part_of_a_source(scored):
    ANSWERED[::-1].assign(system="Our best model yet").to_csv("out.csv", index=False)
    scored("out.csv --data test.csv")


def test_a_function_reads_the_test_sets_columns(capsys):
    TEST.assign(n=range(9)).to_json("n.jsonl", orient="records", lines=True)
    Path("own.py").write_text(
        "def same(samples):\n"
        "    return [f'w{n}' in x for n, x in zip(samples.columns['n'], samples.outputs)]"
    )
    assert (
        main(["score", "sorted.csv", "--data", "n.jsonl", "--metrics", "own.py:same", "--json"])
        == 0
    )
    assert json.loads(capsys.readouterr().out)["systems"]["sorted.csv"]["same"]["value"] == 6 / 8


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sorted.csv --column output --references sorted.csv", "both the outputs and the ref"),
        ("sorted.csv --column target --data ./sorted.csv", "scored against itself"),
        ("short.csv --data test.csv", "no row for 1 of the sources in test.csv, such as 'code'"),
        ("other.csv --data test.csv", "no row for 1 of the sources"),
        ("lines.txt --references qa.csv", "give --target-column, as its columns are 'q', 'a'"),
        ("qa.csv --references lines.txt", "give --column"),
        ("qo.csv --references qa.csv --target-column a", "column q in different orders"),
        ("lines.txt --references lines.txt --target-column a", "needs a table"),
        ("sorted.csv --references plain.txt", "plain.txt in its column target, in another order"),
        ("sourceless.csv --data test.csv", "test.csv in its column target, in another order"),
        ("a.keras b.keras", "a.keras: is a model, and score reads texts"),
        ("- --references -", "only one file"),
    ],
)
def test_what_cannot_be_lined_up_is_refused(capsys, line, message):
    if "plain.txt" in line:
        ANSWERED[6::-1].to_csv("sorted.csv", index=False)
        Path("plain.txt").write_text("\n".join(TARGETS[:7]))
    ANSWERED[::-1].drop(columns="source").to_csv("sourceless.csv", index=False)
    ANSWERED.drop(index=7).to_csv("short.csv", index=False)
    ANSWERED.replace("code", "codes").to_csv("other.csv", index=False)
    pd.DataFrame({"q": SOURCES, "output": TARGETS})[::-1].to_csv("qo.csv", index=False)
    assert main(f"score {line}".split()) == 2
    assert message in capsys.readouterr().err


def test_a_verdict_and_a_few_rows_come_first_and_the_rest_on_request(capsys):
    line = "score lines.txt sorted.csv --data test.csv --report page.html"
    assert main(line.split()) == 0
    brief = capsys.readouterr().out.splitlines()
    assert main([*line.split(), "--details"]) == 0
    full = capsys.readouterr().out.splitlines()
    assert brief[0] == full[0] and brief[0].startswith("Too few examples to tell: chrF is 100")
    assert len(brief) <= 15 < 40 < len(full)
    assert any("1 rows repeat a source" in text for text in brief)
    page = Page(Path("page.html"))
    assert page.text.startswith(brief[0]) and "Self-BLEU" in page.text
    assert "chrF" in page.rows and "Self-BLEU" not in page.rows


@pytest.mark.parametrize(
    ("output", "reference", "tokenize"),
    [
        ("今天天气很好，我们去学校", "今天天气很好，我们去公园", "zh"),
        ("今日はとても暑いです", "今日はとても寒いです", "char"),
    ],
)
def test_a_script_without_spaces_gets_its_tokenizer(capsys, output, reference, tokenize):
    Path("out.txt").write_text(output, encoding="utf-8")
    Path("ref.txt").write_text(reference, encoding="utf-8")
    assert main(["score", "out.txt", "--references", "ref.txt", "--json"]) == 0
    bleu = json.loads(capsys.readouterr().out)["systems"]["out.txt"]["bleu"]["value"]
    expected = sacrebleu.corpus_bleu([output], [[reference]], tokenize=tokenize).score
    assert bleu == pytest.approx(expected) and bleu > 50
