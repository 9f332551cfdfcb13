import os
import signal

import keras
import pytest

import tfseqgen as tsg
from tests.engine.test_keras_contract import small_generator
from tests.promises.state import briefly, killed_after

TRAIN = "train --source en --target fr --width 8 --depth 1 --epochs 2"
TUNE = "tune small.keras --source ab --epochs 2 --out out.keras"


@pytest.fixture
def small(folder):
    small_generator()[0].save("small.keras")
    (folder / "ab").write_text("a\nb\na b\n", encoding="utf-8")
    with briefly():
        yield


@pytest.mark.usefixtures("small")
def test_ctrl_c_leaves_an_earlier_model_and_saves_beside_it(run, folder, monkeypatch):
    def interrupt(*_, **__):
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(keras.callbacks.CallbackList, "on_train_batch_begin", interrupt)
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
