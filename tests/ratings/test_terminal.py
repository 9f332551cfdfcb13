import io
import os
import select
import subprocess
import sys

import pytest

import tfseqgen as tsg
from tests.tiny import SOURCES
from tfseqgen.cli import main
from tfseqgen.ratings import read_ratings


class Counter:
    """Stands in for a model: every reply is new."""

    def generate(self, prompts, sampler):
        return [f"{prompt}{number}" for number, prompt in enumerate(prompts)]


@pytest.fixture
def rate(tmp_path, monkeypatch):
    def rate(typed, prompts="abcde", **settings):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed.replace(" ", "\n")))
        return tsg.ratings.rate(Counter(), list(prompts), tmp_path / "r.jsonl", **settings)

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
    assert [(x.chosen, x.rejected) for x in found] == [("a1", "a0"), ("a8", "a9")]
    assert [x.prompt for x in rate("1 1", "aab", pairs=True)] == list("aab")


def test_control_characters_are_spelled_out(rate, capsys):
    prompt = "\x1b]0;x\x07\r\x9b\u202e"
    assert rate("1", [prompt])[0].completion == f"{prompt}0"
    shown = capsys.readouterr().err
    assert r"reply: \x1b]0;x\x07\r\x9b\u202e0" in shown
    assert shown.replace("\n", "").isprintable()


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
