import pytest

import tfseqgen as tsg

REFERENCES = ['{"city": "Oslo", "days": 3, "tags": ["a", "b"]}', '{"city": "Rome", "on": true}']
OUTPUTS = ['{"tags":["b","c"],"days":3.0,"city":"Oslo","x<b>":1}', '"city": "Rome", "on": true']


def test_the_scores_of_json_lead_count_over_the_whole_set_and_name_the_fields(tmp_path):
    result = tsg.evaluation.compare_texts(OUTPUTS * 60, references=REFERENCES * 60)
    assert list(result.headline) == ["json_f1", "json_exact", "json_valid"]
    assert result["json_f1"].value == pytest.approx(2 * 3 / (5 + 6))
    assert result["json_f1"].low < result["json_f1"].value < result["json_f1"].high
    assert (result["json_exact"].value, result["json_valid"].value) == (0, 0.5)
    (rows,) = result.tables.values()
    assert {row["field"]: [*row.values()][1:] for row in rows} == {
        "city": [60, 0, 60, 0],
        "on": [0, 0, 60, 0],
        "tags[]": [60, 60, 0, 0],
        "x<b>": [0, 0, 0, 60],
    }
    tsg.plots.write_report(result, tmp_path / "report.html")
    assert "x&lt;b&gt;</th><td>0</td>" in (tmp_path / "report.html").read_text()


def test_order_and_spacing_do_not_count_and_a_schema_does():
    outputs = ['{"on":true,\n"city":"Rome"}', '{"city": "Rome", "on": 1}']
    schema = {"properties": {"on": {"type": "boolean"}}}
    result = tsg.evaluation.compare_texts(outputs, references=REFERENCES[1:] * 2, schema=schema)
    assert [result[x].value for x in ("json_f1", "json_exact", "json_valid")] == [0.75, 0.5, 0.5]
    samples = tsg.rewards.Samples(outputs=outputs, references=REFERENCES[1:] * 2)
    rewards = tsg.rewards.JsonF1(), tsg.rewards.JsonExact(), tsg.rewards.JsonValid(schema=schema)
    assert [reward(samples) for reward in rewards] == [[1, 0.5], [1, 0], [1, 0]]


def test_plain_texts_get_no_scores_of_json():
    assert "json_f1" not in tsg.evaluation.compare_texts(["1"], references=["1"]).metrics
