import os
import signal
import subprocess
import sys

import keras
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.engine.test_keras_contract import small_generator
from tests.promises.state import briefly, killed_after
from tfseqgen import storage
from tfseqgen.engine.progress import ProgressBar

TRAIN = "train --source en --target fr --width 8 --depth 1 --epochs 2"
TUNE = "tune small.keras --source ab --epochs 2 --out out.keras"


def terminate(*_, **__):
    signal.raise_signal(signal.SIGTERM)


@pytest.fixture
def small(folder):
    small_generator()[0].save("small.keras")
    (folder / "ab").write_text("a\nb\na b\n", encoding="utf-8")
    with briefly():
        yield


@pytest.mark.usefixtures("small")
def test_ctrl_c_leaves_an_earlier_model_and_saves_beside_it(run, folder, monkeypatch):
    monkeypatch.setattr(ProgressBar, "on_epoch_end", terminate)
    good = (folder / "in.keras").read_bytes()
    status, out, _ = run(f"{TRAIN} --out in.keras")
    assert status == 130 and (folder / "in.keras").read_bytes() == good
    assert "Saved in.interrupted.keras." in out and "in.keras stays as it was" in out
    assert tsg.models.load("in.interrupted.keras").backbone.width == 8


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("line", [f"{TRAIN} --out out.keras", f"{TUNE} --reward length:1"])
def test_a_run_that_diverges_fails_and_replaces_nothing(run, folder, line):
    (folder / "out.keras").write_bytes(b"good")
    status, _, err = run(f"{line} --learning-rate 1000")
    assert (status, (folder / "out.keras").read_bytes()) == (2, b"good")
    assert "training diverged" in err and not (folder / "out.keras.checkpoint").exists()


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize("changed", ["mine.py", "my_helper.py"])
def test_a_changed_reward_starts_anew_and_says_why(run, folder, changed):
    (folder / "my_helper.py").write_text("SIGN = 1\n", encoding="utf-8")
    code = "import my_helper\ndef long(s): return [my_helper.SIGN * len(x) for x in s.outputs]\n"
    (folder / "mine.py").write_text(code, encoding="utf-8")
    with killed_after(1):
        run(f"{TUNE} --reward mine.py:long")
    (folder / changed).write_text(f"{(folder / changed).read_text()}SIGN = -1\n", encoding="utf-8")
    status, _, err = run(f"{TUNE} --reward mine.py:long")
    assert status == 0 and "Resumed" not in err
    assert "(changed: the reward's code or settings); this one starts anew" in err


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_as_an_output_is_refused_and_stays_a_pipe(run, folder, translator):
    os.mkfifo("pipe.keras")
    for line in (f"{TRAIN} --out pipe.keras", "embed en --out a.keras --vectors pipe.keras"):
        status, _, err = run(line)
        assert status == 2 and "pipe.keras: cannot write: it is a pipe" in err
    with pytest.raises(tsg.InputError, match="it is a pipe"):
        translator.save("pipe.keras")
    assert (folder / "pipe.keras").is_fifo()


@pytest.mark.usefixtures("small")
def test_an_earlier_model_is_announced_and_kept(run, folder):
    earlier = (folder / "in.keras").read_bytes()
    status, out, err = run(f"{TRAIN} --out in.keras")
    assert status == 0 and (folder / "in.previous.keras").read_bytes() == earlier
    assert "in.keras exists" in err and "is now in.previous.keras" in out
    status, _, err = run("train --from in.previous.keras --source en --target fr --out in.keras")
    assert status == 2 and "would replace in.previous.keras" in err


@pytest.mark.parametrize(
    "line",
    [
        f"{TRAIN} --out out.keras",
        f"{TUNE} --reward length:1",
        "unpaired style en fr --out out.keras",
        "align --source en --target fr --out out.keras",
        "embed en --out other.keras --export folder",
        "export in.keras folder",
        "embed en --out other.keras --vectors file.html",
        "align --source en --target fr --scores file.html",
        "rate in.keras --input en --out file.html",
        "score en --references fr --report file.html",
    ],
)
def test_a_second_run_with_the_same_output_is_refused(run, line):
    with storage.reserved("out.keras"), storage.reserved("folder"), storage.reserved("file.html"):
        status, _, err = run(line)
    assert status == 2 and "another run is writing there" in err


@pytest.mark.usefixtures("small")
@pytest.mark.parametrize(
    ("line", "owner", "stage"),
    [
        (f"{TRAIN} --out new/out.keras", keras.callbacks.CallbackList, "on_train_begin"),
        ("export small.keras folder", tf.saved_model, "save"),
    ],
)
def test_sigterm_with_nothing_learned_leaves_nothing(run, folder, monkeypatch, line, owner, stage):
    monkeypatch.setattr(owner, stage, terminate)
    before = set(folder.iterdir())
    assert run(line)[0] == 130 and set(folder.iterdir()) == before


_STUCK = """
import hashlib, sys
from tfseqgen import storage
from tfseqgen.cli import interrupts

interrupts._SECONDS_TO_UNWIND = 0.1
with interrupts.ending_on_interrupt(owns_process=True):
    with storage.reserved(sys.argv[1]), storage.atomic_path(sys.argv[1]) as draft:
        draft.touch()
        print(flush=True)
        hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)  # As a graph, it runs no handler.
"""


def test_a_command_that_is_inside_a_long_call_ends_all_the_same(tmp_path):
    with subprocess.Popen([sys.executable, "-c", _STUCK, tmp_path / "out"], stdout=-1) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.3)
            process.terminate()
            assert process.wait(30) == 130 and not list(tmp_path.iterdir())
        finally:
            process.kill()
