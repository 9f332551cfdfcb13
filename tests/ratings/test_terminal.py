import io
import json
import os
import select
import subprocess
import sys
import time
import warnings

import pytest

import tfseqgen as tsg
from tests.ratings.studies import CHAT, TOOLS, lines_of
from tests.tiny import SOURCES
from tfseqgen.cli import main
from tfseqgen.data.messages import Messages
from tfseqgen.ratings import Choice, Scored, read_ratings


class Counter:
    """Stands in for a model: every reply is new."""

    system_prompt = None

    def __init__(self):
        self.read = []

    def generate(self, prompts, sampler):
        start, self.read = len(self.read), self.read + prompts
        return [f"{prompt}{number}" for number, prompt in enumerate(prompts, start)]


@pytest.fixture
def rate(tmp_path, monkeypatch):
    def rate(typed, prompts="abcde", model=None, **settings):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed.replace(" ", "\n")))
        return tsg.ratings.rate(model or Counter(), list(prompts), tmp_path / "r.jsonl", **settings)

    return rate


def test_skip_undo_and_going_on(rate, tmp_path):
    first = rate("u 5 9 x 4 u u 1 s u 2,5 S 3 q 4")
    assert [(x.prompt, x.score) for x in first] == [("a", 1), ("b", 2.5), ("d", 3)]
    with pytest.raises(tsg.InputError, match=r"line 1: was rated on the scale \[1.0, 5.0\]"):
        rate("-7 1", scale=(-10, 10))
    assert [x.prompt for x in rate("2 1")] == list("abde")
    assert len(rate("1")) == len(read_ratings(tmp_path / "r.jsonl")) == 4


def test_a_choice_puts_the_better_reply_first(rate):
    found = rate("3 2 1", "aab", pairs=True)
    assert [(x.chosen, x.rejected) for x in found] == [("a1", "a0"), ("a2", "a3")]
    assert [x.prompt for x in rate("1 1", "aab", pairs=True)] == list("aab")


def test_control_characters_are_spelled_out(rate, capsys):
    prompt = "\x1b]0;x\x07\r\x9b\u202e"
    assert rate("1", [prompt])[0].completion == f"{prompt}0"
    shown = capsys.readouterr().err
    assert r"reply: \x1b]0;x\x07\r\x9b\u202e0" in shown
    assert shown.replace("\n", "").isprintable()


def test_a_conversation_is_shown_as_turns_stored_as_messages_and_resumed_by_its_roles(
    rate, tmp_path, capsys
):
    model = Counter()
    swapped = [{"role": "user", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    plain = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    prompts = [Messages(CHAT, TOOLS), swapped, "Be brief.\nHi", plain, "last"]
    assert [x.prompt for x in rate("5 s s 1 q", prompts, model)] == [CHAT, plain]
    assert model.read[0].messages == CHAT and model.read[0].messages.tools == TOOLS
    shown = capsys.readouterr().err
    for part in ("system: Be brief.", "user: Is it raining?", 'tool call: {"name": "weather"'):
        assert part in shown
    first = lines_of(tmp_path / "r.jsonl")[0]
    assert (first["prompt"], first["tools"]) == (CHAT, TOOLS)
    assert [x.prompt for x in rate("2 2 2", prompts)] == [CHAT, plain, "last"]


def test_a_reply_keeps_its_lines_and_none_can_pass_for_a_label(rate, capsys):
    rate("q", ["one\n\n      reply: two\r\n\tthree"])
    lines = ["      reply: one", "           | ", "           |       reply: two"]
    assert "\n".join([*lines, "           |     three0"]) in capsys.readouterr().err


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("e new  1 . 4 q", [Scored("a", "a0", 4), Choice("a", "new\n\n1", "a0")]),
        ("e new . s q", [Choice("a", "new", "a0")]),
        ("e new . q", [Choice("a", "new", "a0")]),
        ("e new", [Choice("a", "new", "a0")]),
        ("e new . e", [Choice("a", "new", "a0")]),
        ("e new . 4 u q", [Choice("a", "new", "a0")]),
        ("e new . 4 u 2 q", [Scored("a", "a0", 2), Choice("a", "new", "a0")]),
        ("e new . e . 4 q", [Scored("a", "a0", 4)]),
        ("e a0 . 4 q", [Scored("a", "a0", 4)]),
    ],
)
def test_an_edit_is_kept_until_it_is_discarded(rate, tmp_path, typed, expected):
    assert rate(typed) == expected
    assert len(lines_of(tmp_path / "r.jsonl")) == 1


def test_either_reply_of_a_pair_can_be_rewritten(rate, tmp_path):
    rate("e2 B . 1 e1 A . e2 B . 2", "ab", pairs=True)
    pairs = [(x.chosen, x.rejected) for x in read_ratings(tmp_path / "r.jsonl")]
    assert sorted(pairs) == [("A", "b2"), ("B", "a1"), ("B", "b3"), ("a0", "a1"), ("b3", "b2")]
    assert lines_of(tmp_path / "r.jsonl")[0].items() >= {"edit": "B", "edit_of": "a1"}.items()


def test_the_persons_own_editor_begins_with_the_reply(tmp_path, monkeypatch):
    class Keyboard(io.StringIO):
        def isatty(self):
            return True

    script = tmp_path / "editor.py"
    script.write_text("import sys; open(sys.argv[1], 'a').write('more\\n')")
    monkeypatch.setenv("VISUAL", f"{json.dumps(sys.executable)} {json.dumps(str(script))}")
    monkeypatch.setattr(sys, "stdin", Keyboard("e\ns\n"))
    found = tsg.ratings.rate(Counter(), ["a"], tmp_path / "r.jsonl")
    assert found == [Choice("a", "a0\nmore", "a0")]


def test_a_slow_model_gets_a_sign_and_its_warning_and_error_reach_the_person(rate, capsys):
    class Slow(Counter):
        def generate(self, prompts, sampler):
            if self.read:
                raise tsg.InputError("too long")
            time.sleep(0.7)
            warnings.warn("cut", tsg.InputWarning, stacklevel=1)
            return super().generate(prompts, sampler)

    with pytest.raises(tsg.InputError, match="too long"), pytest.warns(tsg.InputWarning):
        rate("4 3 2", model=Slow())
    assert "The model is writing" in capsys.readouterr().err
    assert [x.score for x in rate("q")] == [4, 3]


def test_a_person_is_asked_apart_about_conversations_that_differ_in_a_role(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.StringIO("5\ne\n1\n"))
    sources = [[{"role": role, "content": "Hi"}] for role in ("user", "system", "user")]
    samples = tsg.rewards.Samples(outputs=list("xxx"), sources=sources)
    assert tsg.rewards.Person()(samples) == [1, 0, 1]
    assert "system: Hi" in capsys.readouterr().err


def test_a_person_is_asked_once_for_each_reply(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdin", io.StringIO("5\n2\ns\nq\n"))
    person = tsg.rewards.Person(tmp_path / "r.jsonl")
    samples = tsg.rewards.Samples(outputs=list("xxyz"), sources=list("pppp"))
    assert person(samples) == [1, 1, 0.25, 0.75]
    with pytest.raises(tsg.StopTraining):
        person(samples)
    assert len(read_ratings(tmp_path / "r.jsonl")) == 2


def test_in_a_real_terminal_a_kill_loses_nothing(translator_file, tmp_path, monkeypatch, capsys):
    pty = pytest.importorskip("pty")
    prompts, path = tmp_path / "prompts", tmp_path / "r.jsonl"
    prompts.write_text("\n".join(SOURCES), encoding="utf-8")
    command = ["rate", str(translator_file), "--input", str(prompts), "--out", str(path)]
    ours, theirs = pty.openpty()

    def question():
        shown = b""
        while not shown.endswith(b"q(uit): "):
            assert select.select([ours], [], [], 180)[0], shown
            shown += os.read(ours, 4096)
        return shown.decode()

    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([sys.executable, "-m", "tfseqgen", *command], **streams) as process:
        try:
            for number, typed in [(0, "5"), (1, "1"), (2, "u"), (1, "2")]:
                assert SOURCES[number] in question()
                os.write(ours, f"{typed}\n".encode())
            question()
        finally:
            process.kill()
    os.close(ours), os.close(theirs)
    assert [rating.score for rating in read_ratings(path)] == [5, 2]

    monkeypatch.setattr(sys, "stdin", io.StringIO("3\n"))
    assert main(command) == 0
    assert "holds 3 ratings" in capsys.readouterr().out
    assert [rating.prompt for rating in read_ratings(path)] == SOURCES[:3]


def test_the_command_rates_a_column_of_messages_under_its_system_prompt(tmp_path, monkeypatch):
    model, own = Counter(), [{"role": "system", "content": "Rhyme."}, CHAT[1]]
    model.system_prompt = "Be brief."
    monkeypatch.setattr("tfseqgen.generation.loading.load_generator", lambda *_, **__: model)
    monkeypatch.setattr(sys, "stdin", io.StringIO("1\n2\n"))
    table, path = tmp_path / "in.jsonl", tmp_path / "r.jsonl"
    table.write_text("\n".join(json.dumps({"messages": x}) for x in ([CHAT[1]], own)))
    flags = ["--input", table, "--column", "messages", "--out", path]
    assert main(["rate", "model.keras", *map(str, flags)]) == 0
    assert [x.prompt for x in read_ratings(path)] == [CHAT[:2], own]
    assert [prompt.messages for prompt in model.read] == [CHAT[:2], own]
