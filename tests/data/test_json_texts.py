import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfseqgen as tsg
from tests.pretrained import checkpoints
from tfseqgen.data.json_texts import in_one_form, json_text, usual_key_order

VALUES = [
    {"from": "Oslo", "role": "user", "price": 1.5, "tags": ["a", "b c"], "legs": [{"n": 1}]},
    {"from": " 北京, (é) ", "role": 'says "hi"\n', "price": None, "tags": [], "legs": []},
    [],
    [{"from": ""}, {"from": "St. Ives!"}],
]
TEXTS = list(map(json_text, VALUES))
scalars = st.none() | st.booleans() | st.integers() | st.text(st.characters(codec="utf-8"))
values = st.recursive(
    scalars, lambda x: st.lists(x, max_size=3) | st.dictionaries(st.sampled_from("abc"), x)
)


@given(st.lists(values, max_size=2), st.sampled_from([None, 2]))
def test_the_one_form_keeps_the_value_whatever_its_spelling(value, indent):
    text = in_one_form(json.dumps(value, indent=indent), "cab")
    assert json.loads(text) == value
    assert text == in_one_form(json.dumps(value, sort_keys=True, separators=",:"), "cab")


@pytest.mark.parametrize("text", ['{"a":1,"a":2}', '{"a":NaN}', '["\\ud800"]', "{a}", " 1"])
def test_what_would_lose_something_stays_as_it_is(text):
    assert in_one_form(text, ()) == text


def test_a_number_keeps_its_digits_and_known_keys_their_order():
    assert in_one_form("[1.50,0.12345678901234567890]", ()) == "[1.50, 0.12345678901234567890]"
    assert usual_key_order(['{"b": 1, "new": 1, "a": 1}'], known=["a", "b"])[-1] != "a"
    assert usual_key_order(['{"why": 1, "answer": 2}']) == ("why", "answer")


def test_json_values_are_targets_in_a_file_a_frame_and_a_list(tmp_path):
    rows = [{"prompt": "x", "completion": value} for value in VALUES]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for table in (tmp_path / "rows.jsonl", pd.DataFrame(rows)):
        assert list(tsg.text.read_table(table).targets) == TEXTS
    assert list(tsg.text.Pairs(["x"] * 4, VALUES).targets) == TEXTS


@pytest.mark.parametrize("kind", ["new", "t5"])
def test_keys_are_one_token_values_have_their_sources_tokens_and_nothing_is_lost(kind):
    sources = ["to St. Ives! now"] * 4
    if kind == "new":
        model = tsg.models.for_corpus(sources, TEXTS, width=8, heads=2, depth=1)
    else:
        model = checkpoints.load("t5")
        model.adapt(model.read_examples(sources, TEXTS), verbose=0)
    tokenizer = model.target_tokenizer
    assert tokenizer.decode(tokenizer.encode(TEXTS)) == TEXTS
    value, target = tokenizer.encode(["St. Ives!", TEXTS[3]])
    assert target[2:-1] == value
