import io
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.tiny import SOURCES, TARGETS
from tfseqgen.data.ids import START_ID

TRAIN = "train --source en --target fr --width 32 --depth 1 --out out.keras"


def test_train_then_generate(run, folder):
    status, out, _ = run(f"{TRAIN} --epochs 90 --valid-source en --valid-target fr --json")
    assert status == 0
    assert json.loads(out)["val_perplexity"] < 1.5
    (folder / "odd").write_text(f"{SOURCES[0]}\n\n{'dog ' * 600}\n{SOURCES[2]}\n", encoding="utf-8")
    status, out, err = run("generate out.keras --input odd --beam 2")
    lines = out.splitlines()
    assert (status, len(lines), lines[:2], lines[3]) == (0, 4, [TARGETS[0], ""], TARGETS[2])
    assert "1 of 4 inputs were cut to 64 tokens; the first is line 3" in err


def test_tune_by_a_function_in_a_file(run, folder, eagerly):
    (folder / "mine.py").write_text("def short(s):\n    return [-len(x) for x in s.outputs]\n")
    status, out, _ = run(
        "tune in.keras --source en --reward mine.py:short=2 --reward length:1 --out out.keras "
        "--epochs 1 --export saved --json"
    )
    assert status == 0 and (folder / "saved" / "saved_model.pb").exists()
    samples = tsg.rewards.Samples(sources=SOURCES, outputs=TARGETS)
    expected = np.mean(tsg.rewards.Length(1)(samples)) - 2 * np.mean([*map(len, TARGETS)])
    assert json.loads(out)["before"]["greedy_reward"] == pytest.approx(expected)


def test_tune_by_ratings_prefers_what_was_chosen(run, folder, eagerly):
    rows = [f"{SOURCES[n % 2]};{TARGETS[4]};{TARGETS[n % 2]}\n" for n in range(200)]
    (folder / "r.csv").write_text("".join(["Prompt;Chosen;Rejected\n", *rows]), encoding="utf-8")
    status, out, _ = run("tune in.keras --source en --ratings r.csv --dpo --epochs 2 --out o.keras")
    assert status == 0
    assert "Agreement with the ratings: 100.0%" in out
    assert out.startswith("Better: the agreement") and len(out.splitlines()) < 10
    pair = SOURCES[:1], TARGETS[4:]
    assert tsg.models.load("o.keras").log_prob(*pair) > tsg.models.load("in.keras").log_prob(*pair)


def test_ctrl_c_keeps_what_was_learned_and_the_same_command_goes_on(run, folder):
    line = "train --target fr --width 16 --depth 1 --out out.keras --epochs 300 --tensorboard logs"
    quiet_by_itself = {x: y for x, y in os.environ.items() if x != "TF_CPP_MIN_LOG_LEVEL"}
    quiet_by_itself["TF_ENABLE_ONEDNN_OPTS"] = "1"  # oneDNN greets at any level.
    command = [sys.executable, "-m", "tfseqgen", *line.split()]
    with subprocess.Popen(command, stderr=-1, text=True, env=quiet_by_itself) as process:
        assert process.stderr.readline().startswith("Training on 5 lines")
        assert any("epoch" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)
    assert process.returncode == 130
    assert int(tsg.models.load("out.keras").output_bias.numpy().argmax()) > START_ID

    status, out, err = run(f"{line} --json")
    assert (status, json.loads(out)["epochs"], "Resumed from step" in err) == (0, 300, True)
    assert not (folder / "out.keras.checkpoint").exists()
    records = tf.data.TFRecordDataset([*map(str, folder.glob("logs/1-LanguageModel/*"))])
    events = map(tf.compat.v1.Event.FromString, records.as_numpy_iterator())
    losses = {x.step: x.summary.value[0].simple_value for x in events if x.summary.value}
    assert sorted(losses) == [*range(1, 301)] and losses[300] < losses[1] / 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{TRAIN} --target short", "en has 5 lines but short has 1 lines"),
        (f"{TRAIN} --source missing", "missing: cannot read: No such file"),
        (f"{TRAIN} --source empty", "empty: the file is empty"),
        (f"{TRAIN} --source blank", "blank: every line is blank"),
        (f"{TRAIN} --source latin", "latin, line 2: byte 0xe9 is not UTF-8"),
        (f"{TRAIN} --out en/model.keras", "en/model.keras: cannot write"),
        (f"{TRAIN} --out model.h5", "must end in .keras"),
        (f"{TRAIN} --export .", "not an export"),
        (f"{TRAIN} --export new --out new/m.keras", "would replace new/m.keras (out)"),
        (f"{TRAIN} --minutes nan", "--minutes must be a number above 0"),
        (f"{TRAIN} --valid-source en", "--valid-source and --valid-target"),
        (f"{TRAIN} --checkpoint en", "en: cannot write: it is a file"),
        (f"{TRAIN} --export new --tensorboard new/logs", "would replace new/logs (tensorboard)"),
        (f"{TRAIN} --out m.keras --export m.keras.checkpoint", "m.keras.checkpoint (checkpoint)"),
        (f"{TRAIN} --strategy multi-worker", "needs TF_CONFIG"),
        ("generate en", "en: not a .keras model"),
        ("generate in.keras --beam 2 --temperature 1", "--beam cannot go with"),
        ("tune in.keras --source en --reward bleu --out out.keras", "needs --target"),
        ("tune in.keras --source en --reward cut.py:f --out out.keras", "cut.py, line 1"),
        ("tune in.keras --source en --reward two.py:f --out out.keras", "one argument"),
        ("tune in.keras --source en --reward nice --out out.keras", "not one of bleu"),
        ("tune in.keras --source en --reward length --out ./in.keras", "is the model to tune"),
        ("tune in.keras --source en --adversarial --out out.keras", "needs --target"),
        ("tune in.keras --source en --adversarial --kl-target 1 --out out.keras", "not apply"),
        (
            "tune in.keras --source en --ratings short --out out.keras",
            "short: expected the columns",
        ),
        ("tune in.keras --source en --out out.keras", "--reward, --ratings and --adversarial"),
        ("rate in.keras --input en --out fr", "end the name in .jsonl"),
    ],
)
def test_a_mistake_is_one_line_and_status_two(run, folder, line, message):
    files = {"short": b"a\n", "empty": b"", "blank": b"\n" * 5, "latin": b"a\n\xe9\n"}
    files.update({"cut.py": b"def f(:", "two.py": b"def f(a, b): pass"})
    for name, data in files.items():
        (folder / name).write_bytes(data)
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not (folder / "out.keras").exists()


def test_generate_takes_sentences_and_controls(run, folder, eagerly):
    (folder / "text").write_text("A dog runs. A cat sleeps.\n")
    (folder / "banned").write_bytes(b"\xef\xbb\xbfCHAT\r\n\r\n")
    assert run("generate in.keras --input text --sentences")[1] == "Un chien court. Un chat dort.\n"
    flags = "--prefix Le --stop . --ban chien --ban-file banned --min-length 2"
    lines = run(f"generate in.keras --input en {flags}")[1].splitlines()
    assert len(lines) == 5
    assert all(x.startswith("Le ") and not {"chien", "chat"} & set(x.split()) for x in lines)


def test_a_pipe_is_answered_line_by_line_with_the_samples_that_a_file_gets(
    run, folder, monkeypatch, capsys
):
    flags = "--temperature 9 --seed 1"
    (folder / "same").write_text("A dog runs.\n" * 4)
    expected, printed = run(f"generate in.keras --input same {flags}")[1].splitlines(True), []

    class SlowPipe(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            printed.append(capsys.readouterr().out)
            line = b"A dog runs.\n" if len(printed) < 5 else b""
            buffer[: len(line)] = line
            return len(line)

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(SlowPipe())))
    assert run(f"generate in.keras {flags}")[0] == 0
    assert printed == ["", *expected] and len(set(expected)) > 1


def test_export_to_ctranslate2(run, folder):
    assert run("export in.keras small --format ctranslate2 --quantization int8")[0] == 0
    assert (folder / "small" / "model.bin").exists()
    assert "--beam is for a SavedModel" in run("export in.keras x --format ctranslate2 --beam 2")[2]
    assert "needs --format ctranslate2" in run("export in.keras x --quantization int8")[2]


def test_a_missing_ctranslate2_is_named_before_the_model_is_read(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    status, _, err = run("export absent.keras served --format ctranslate2")
    assert status == 2 and "pip install ctranslate2" in err
