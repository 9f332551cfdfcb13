import datetime

import pytest

import tfseqgen as tsg
from tests.tiny import tiny_model
from tfseqgen.data.tables.records import as_columns
from tfseqgen.rewards import Samples, from_trl


def test_each_sample_comes_with_its_own_row_through_shuffling_and_holding_out():
    rows = [{"prompt": "a " * (n % 3 + 1), "words": n % 3 + 1, "tags": [n]} for n in range(12)]
    seen = []

    def reward(samples):
        assert [len(source.split()) for source in samples.sources] == samples.columns["words"]
        seen.extend(tag for (tag,) in samples.columns["tags"])
        return samples.columns["words"]

    trainer = tsg.Trainer(tiny_model(), [tsg.objectives.Reinforce(reward, num_samples=2)])
    trainer.compile(run_eagerly=True, micro_batches=2)
    trainer.fit(tsg.text.read_table(rows), batch_size=5, validation_split=0.25, verbose=0)
    assert sorted(seen) == sorted([*range(12)] * 2)


def test_cells_keep_their_types_and_a_spreadsheets_stay_text(tmp_path):
    (tmp_path / "t.csv").write_text(
        "\ufeffprompt; code ;\r\na;007;\r\n\r\nb;;\r\n", encoding="utf-8"
    )
    examples = tsg.text.read_table(tmp_path / "t.csv")
    assert as_columns(examples.records) == {"prompt": ["a", "b"], "code": ["007", ""]}
    (tmp_path / "t.jsonl").write_text('{"prompt": 1.50, "n": [2], "x": NaN}', encoding="utf-8")
    examples = tsg.text.read_table(tmp_path / "t.jsonl")
    assert list(examples.inputs) == ["1.50"]
    assert as_columns(examples.records) == {"prompt": [1.5], "n": [[2]], "x": [None]}
    rows = [{"prompt": "a", "day": datetime.date(2001, 2, 3)}, {"prompt": "b", "n": float("nan")}]
    columns = as_columns(tsg.text.read_table(rows).records)
    assert columns["day"] == ["2001-02-03", None] and columns["n"] == [None, None]


def test_each_turn_of_a_conversation_has_its_row():
    turn = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    rows = [{"messages": x, "n": n} for n, x in enumerate([turn * 2, turn[:1], turn])]
    with pytest.warns(tsg.InputWarning, match="left out 1"):
        turns = tsg.text.read_table(rows).turns()
    assert as_columns(turns.records)["n"] == [0, 0, 2]


def test_a_function_for_trl_gets_its_keywords():
    def record(prompts, completions, **columns):
        calls.append((prompts, completions, columns))
        return [None]

    calls, messages = [], [{"role": "user", "content": "a"}]
    for prompt in ("a", messages):
        samples = Samples(outputs=["b"], sources=[prompt], columns={"prompt": [prompt], "n": [1]})
        assert from_trl(record)(samples).tolist() == [None]
    assert calls == [
        (["a"], ["b"], {"n": [1]}),
        ([messages], [[{"role": "assistant", "content": "b"}]], {"n": [1]}),
    ]
    assert from_trl(lambda completions, n: n)(samples) == [1]
    with pytest.raises(tsg.InputError, match="'answer'; it can have n, prompts, completions"):
        from_trl(lambda completions, answer: answer)(samples)
    with pytest.raises(tsg.InputError, match=r"pass rewards.from_trl\(record\)"):
        tsg.objectives.GRPO(record)
    with pytest.raises(tsg.InputError, match=r"pass rewards.from_trl\(record\)"):
        tsg.rewards.WeightedSum([(record, 1)])(samples)
    tsg.objectives.GRPO(from_trl(record))


def test_a_function_for_trl_that_scores_nothing_warns_once():
    reward, samples = from_trl(lambda completions, **_: [None, None]), Samples(outputs=["a", "b"])
    with pytest.warns(tsg.InputWarning, match="None for all of its first 2"):
        reward(samples)
    assert reward(samples).tolist() == [None, None]


def test_an_async_reward_is_refused_before_it_is_called():
    async def later(completions, **_):
        return [0]

    with pytest.raises(tsg.InputError, match="later is async"):
        from_trl(later)
