"""Conversations and instructions, in the tables of OpenAI, TRL, ShareGPT and Alpaca."""

import json

import pandas as pd
import pytest

import tfseqgen as tsg
from tfseqgen.data.prompts import as_given
from tfseqgen.data.tables.examples import column_or_lines
from tfseqgen.text import read_table


def said(role, content, **others):
    return [{"role": role, "content": content, **others}]


SYSTEM, ASK, REPLY = said("system", "Be kind."), said("user", "It's 5"), said("assistant", "Yes")


@pytest.fixture
def saved(tmp_path):
    def save(rows):
        (tmp_path / "t.jsonl").write_text("\n\n".join(map(json.dumps, rows)))
        return tmp_path / "t.jsonl"

    return save


@pytest.mark.parametrize(
    "row",
    [
        {
            "system": "Be kind.",
            "messages": said("User", [{"type": "text", "text": "It's 5"}]) + REPLY,
        },
        {
            "system": "Be kind.",
            "conversations": [
                {"from": "human", "value": "It's 5"},
                {"from": "gpt", "value": "Yes"},
            ],
        },
        {"prompt": "It's 5", "messages": SYSTEM + ASK + REPLY},
        {"prompt": "It's 5", "completion": "Yes", "system_prompt": "Be kind."},
        {"instruction": "It's 5", "input": "", "output": "Yes", "system": "Be kind."},
        {"chosen": REPLY, "rejected": REPLY, "messages": SYSTEM + ASK + REPLY},
    ],
)
def test_every_form_gives_the_same_conversation(row, saved, tmp_path):
    frame = pd.DataFrame([row])
    frame.to_csv(tmp_path / "python.csv")
    frame.map(lambda x: json.dumps(x) if isinstance(x, list) else x).to_excel(tmp_path / "t.xlsx")
    for table in (saved([row]), frame, tmp_path / "python.csv", tmp_path / "t.xlsx"):
        assert read_table(table).conversations == [SYSTEM + ASK + REPLY]


def test_messages_survive_parquet_and_then_csv(tmp_path):
    pd.DataFrame({"messages": [ASK + REPLY]}).to_parquet(tmp_path / "t.parquet")
    pd.read_parquet(tmp_path / "t.parquet").to_csv(tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv").conversations == [ASK + REPLY]
    (tmp_path / "t.csv").write_text((tmp_path / "t.csv").read_text().replace("}]", ""))
    with pytest.raises(tsg.InputError, match=r"line 2: the cell .* is not JSON"):
        read_table(tmp_path / "t.csv")


def test_a_prompt_that_the_messages_repeat_is_read_once():
    rows = [{"q": "It's 5", "a": ASK + REPLY}, {"q": ASK, "a": ASK + REPLY}, {"q": ASK, "a": REPLY}]
    assert read_table(rows, source_column="q", target_column="a").conversations == [ASK + REPLY] * 3


def test_numbers_in_tools_and_calls_stay_numbers(saved, tmp_path):
    def row(key):
        function = {"name": "f", "arguments": {key: 1.5, "n": 2}}
        call = said("assistant", None, tool_calls=[{"type": "function", "function": function}])
        return {"messages": ASK + call, "tools": [{"name": "f", key: 3}]}

    pd.DataFrame([row("a"), row("b")]).to_parquet(tmp_path / "t.parquet")
    late = saved([{"messages": ASK + REPLY}] * 1001 + [row("a"), row("b")])
    for table in (late, tmp_path / "t.parquet"):
        messages = read_table(table).conversations[-1]
        assert messages[-1]["tool_calls"][0]["function"]["arguments"] == {"b": 1.5, "n": 2}
        assert messages.tools == [{"name": "f", "b": 3}]


def test_alpacas_input_and_history_join_the_instruction(saved):
    rows = [{"instruction": "Add.", "input": x, "output": 3, "text": "All"} for x in ("1 2", None)]
    pairs = read_table(saved(rows))
    assert (pairs.sources, pairs.targets) == (["Add.\n\n1 2", "Add."], ["3", "3"])
    assert column_or_lines(saved(rows), "instruction") == pairs.sources
    row = {"instruction": "It's 5", "output": "Yes", "history": [["It's 5", "Yes"]]}
    assert read_table([row]).conversations == [(ASK + REPLY) * 2]


def test_a_conversation_knows_its_line(saved):
    chats = [ASK + REPLY, ASK + said("assistant", "No", weight=0), ASK + REPLY]
    path = saved([{"messages": messages} for messages in chats])
    with pytest.warns(tsg.InputWarning, match=r"left out 1 .*t\.jsonl, line 3$"):
        assert read_table(path).places == [f"{path}, line 1", f"{path}, line 5"]


def test_a_column_of_prompts_lacks_the_last_replies(saved):
    rows = [{"m": ASK + REPLY + ASK + REPLY, "system": "Be kind."}, {"m": "Hi"}, {"m": None}]
    prompts = column_or_lines(saved(rows), "m")
    assert [*map(as_given, prompts)] == [SYSTEM + ASK + REPLY + ASK, "Hi", ""]


def test_a_text_that_only_looks_like_messages_stays_text(saved):
    texts = [json.dumps(SYSTEM + ASK), "Hi", "Bye"]
    assert [*map(as_given, column_or_lines(saved([{"q": x} for x in texts]), "q"))] == texts
    staff = json.dumps([{"role": "cook", "content": "soup"}])
    assert read_table([{"source": "a", "target": staff}]).targets == [staff]


@pytest.mark.parametrize(
    "rows",
    [
        [{"question": "a", "chosen": "b", "rejected": "c"}],
        [{"chosen": ASK + REPLY, "rejected": ASK + REPLY}],
        [{"conversations": ASK + REPLY + ASK, "chosen": REPLY[0], "rejected": REPLY[0]}],
        [{"prompt": "a", "completion": "b", "label": label} for label in (True, False)],
        [{"prompt": "a", "completion": "b", "score": score} for score in (1, 5)],
    ],
)
def test_ratings_are_not_taken_for_training_texts(rows):
    with pytest.raises(tsg.InputError, match="which are for tune --ratings"):
        read_table(rows)


def test_a_reply_beside_messages_is_their_last_and_a_false_label_is_refused():
    rows = [{"messages": ASK + REPLY + ASK, "completion": "New"}]
    assert list(tsg.text.read_table(rows).turns().targets) == ["Yes", "New"]
    assert tsg.text.read_table([{"messages": ASK + REPLY, "response": "Yes"}]).conversations == [
        ASK + REPLY
    ]
    with pytest.raises(tsg.InputError, match="replies with a label"):
        tsg.text.read_table([{"messages": ASK + REPLY, "label": False}])
    with pytest.raises(tsg.InputError, match=r"row 1: .*'asistant'; did you mean assistant"):
        tsg.text.read_table([{"messages": ASK + said("asistant", "Yes")}])


@pytest.mark.parametrize(
    ("system", "counts"),
    [("Be brief", True), ("请用中文回答问题", True), ("Online B", False), ("deepl", False)],
)
def test_a_system_column_counts_unless_it_is_a_name(system, counts):
    examples = tsg.text.read_table([{"system": system, "prompt": "a", "completion": "b"}])
    assert isinstance(examples, tsg.text.Conversations) == counts


def test_an_array_of_messages_as_numpy_prints_it():
    cell = "[{'role': 'user', 'content': '} {'} {'role': 'assistant', 'content': 'Yes'}]"
    assert tsg.text.read_table([{"messages": cell}]).conversations == [said("user", "} {") + REPLY]
