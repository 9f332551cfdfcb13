import io
import json

import pytest

import tfseqgen as tsg
from tests.pretrained.checkpoints import FOLDER
from tests.pretrained.test_chat import chat
from tfseqgen.ratings import Choice, Scored

LLAMA = FOLDER / "llama"


@pytest.fixture
def talk(run, monkeypatch):
    def talk(flags, *lines):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        return run(f"chat {flags}")

    return talk


def test_a_person_talks_rates_and_corrects_and_tune_needs_only_that_file(talk, run, folder):
    lines = ["a\\", "b", "/rate 1", "/edit first", "/rate 2", "/edit un chat", "c", "/rate 5"]
    lines += ["/undo", "//d", "/edit le chien", "/new", "e", "/edit où", "/quit", "unread"]
    status, _, errors = talk(f"{LLAMA} --system brief --max-length 3 --out r.jsonl", *lines)
    assert status == 0 and "r.jsonl holds 5 ratings" in errors
    model = tsg.models.from_pretrained(LLAMA, max_length=3)
    said = [["a\nb"], ["a\nb", "un chat", "c"], ["a\nb", "un chat", "/d"], ["e"]]
    prompts = [chat(*contents, system="brief") for contents in said]
    replies = model.generate(prompts)
    assert tsg.ratings.read_ratings("r.jsonl") == [
        Scored(prompts[0], replies[0], 2),
        Choice(prompts[0], "un chat", replies[0]),
        Scored(prompts[1], replies[1], 5),
        Choice(prompts[2], "le chien", replies[2]),
        Choice(prompts[3], "où", replies[3]),
    ]
    flags = "--ratings r.jsonl --dpo --max-length 8 --learning-rate 0.01 --out liked.keras"
    status, _, errors = run(f"tune {LLAMA} {flags}")
    assert status == 0 and "pairs and edits (3), not scores (2)" in errors
    tuned, edit = tsg.models.load("liked.keras"), ([chat("e", system="brief")], ["où"])
    assert tuned.system_prompt == "brief" and tuned.log_prob(*edit) > model.log_prob(*edit)


def test_after_an_undo_the_earlier_reply_can_be_edited(talk):
    assert talk("in.keras --out r.jsonl", "A dog runs.", "A cat", "/undo", "/edit Oui")[0] == 0
    expected = Choice(chat("A dog runs."), "Oui", "Un chien court.")
    assert tsg.ratings.read_ratings("r.jsonl") == [expected]


def test_a_model_from_scratch_answers_and_bad_commands_are_named(talk):
    assert talk("in.keras", "A dog runs.")[:2] == (0, "Un chien court.\n")
    for flags, line, cause in [
        ("in.keras", "/rat 3", "no command /rat"),
        ("in.keras", "/retry", "send a message first"),
        ("in.keras --beam 2", "", "--beam has no output until"),
        ("in.keras --out r.csv", "", "end the name in .jsonl"),
    ]:
        status, _, errors = talk(flags, line)
        assert status == 2 and cause in errors


@pytest.mark.filterwarnings("ignore:the reward model has too few")
def test_tune_keeps_its_reward_model_and_refuses_ratings_without_prompts(run, folder):
    rows = [
        {"prompt": chat(f"A dog runs {n}."), "chosen": "Un chien court.", "rejected": "Un chat"}
        for n in range(40)
    ]
    (folder / "r.jsonl").write_text("\n".join(map(json.dumps, rows)))
    status, output, _ = run(
        "tune in.keras --ratings r.jsonl --epochs 1 --reward-out judge.keras --out liked.keras"
    )
    assert status == 0 and "The reward model is in judge.keras" in output
    good, bad = tsg.models.load("judge.keras").score(
        [chat("A dog runs.")] * 2, ["Un chien court.", "Un chat"]
    )
    assert good > bad
    (folder / "r.csv").write_text("chosen,rejected\nOui,Non\n")
    status, _, errors = run("tune in.keras --ratings r.csv --dpo --out other.keras")
    assert status == 2 and "no rating has a prompt" in errors
