import json

import keras
import numpy as np
import pytest

import tfseqgen as tsg
from tests.engine import cases
from tests.tiny import tiny_model
from tfseqgen.callbacks import Checkpoint, KeepBest
from tfseqgen.engine.checkpoints import snapshot
from tfseqgen.engine.variable_paths import variables_by_path


class Killed(Exception):
    pass


class Kill(keras.callbacks.Callback):
    def __init__(self, steps):
        super().__init__()
        self.left = steps

    def on_train_batch_begin(self, batch, logs=None):
        if not self.left:
            raise Killed
        self.left -= 1


@pytest.fixture(autouse=True)
def after_every_step(monkeypatch):
    monkeypatch.setattr(Checkpoint, "is_due", True)


def with_dropout():
    return tiny_model(tsg.models.LanguageModel, dropout=0.5), [cases.TARGETS]


def script(case, folder, *, steps=99, epochs=2, run=None, **settings):
    keras.utils.set_random_seed(0)
    model, data = case()
    model.compile(run_eagerly=True)
    best = KeepBest("loss", mode="max")  # The first epoch's, which a resumed run must remember.
    hooks = [Kill(steps), Checkpoint(folder, run=run), best]
    size = {"batch_tokens": 4} if case is cases.skip_gram else {"batch_size": 2}
    history = model.fit(*data, epochs=epochs, callbacks=hooks, verbose=0, **size, **settings)
    values = {path: each.numpy() for path, each in variables_by_path(model).items()}
    return values, history.history, best.best_epoch


@pytest.mark.parametrize(
    ("case", "settings", "kills"),
    [
        (with_dropout, {"epochs": 3, "validation_data": cases.SOURCES}, [1, 1, 1, 2]),
        (cases.by_reward_and_discriminator, {"epochs": 1}, [1]),
        (cases.skip_gram, {"steps_per_epoch": 2}, [3]),
    ],
)
def test_a_run_that_is_killed_ends_exactly_as_one_that_is_not(case, settings, kills, tmp_path):
    expected = script(case, tmp_path / "whole", **settings)
    for steps in kills:
        with pytest.raises(Killed):
            script(case, tmp_path / "cut", steps=steps, **settings)
    np.testing.assert_equal(script(case, tmp_path / "cut", steps=1, **settings), expected)


def test_a_fit_that_had_ended_is_restored_and_another_run_is_left_alone(tmp_path):
    expected = script(cases.classifier, tmp_path)
    np.testing.assert_equal(script(cases.classifier, tmp_path, steps=0), expected)
    for other in ({"epochs": 3}, {"run": "other"}):
        with pytest.warns(tsg.InputWarning, match="other settings"), pytest.raises(Killed):
            script(cases.classifier, tmp_path, steps=0, **other)
    assert len(list(tmp_path.iterdir())) == 1


def test_the_clock_goes_on_from_where_it_stood(tmp_path):
    with pytest.raises(Killed):
        script(cases.classifier, tmp_path, steps=1, epochs=None, minutes=60)
    (path,) = tmp_path.iterdir()
    snapshot.write_snapshot(path, snapshot.read_snapshot(path) | {"seconds": 3600 - 1e-9})
    with pytest.warns(tsg.InputWarning, match="time ran out after [23] steps"):
        script(cases.classifier, tmp_path, epochs=None, minutes=60)


def test_a_newer_or_damaged_checkpoint_is_refused_by_name(tmp_path):
    script(cases.classifier, tmp_path)
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    weights = max(snapshot.read_snapshot(path)["variables"].values(), key=np.std).tobytes()
    for damaged in (b"", whole[: len(whole) // 2], whole.replace(weights, weights[::-1])):
        path.write_bytes(damaged)
        with pytest.raises(tsg.InputError, match=f"{path.name}: the checkpoint is damaged"):
            script(cases.classifier, tmp_path)
    np.savez(path, record=np.frombuffer(json.dumps({"format_version": 9}).encode(), np.uint8))
    with pytest.raises(tsg.InputError, match=f"{path.name}: the checkpoint has format version 9"):
        script(cases.classifier, tmp_path)


def test_keras_backups_resume_too_and_leave_the_next_fit_alone(tmp_path):
    model, data = cases.classifier()
    model.compile(run_eagerly=True)
    backup = keras.callbacks.BackupAndRestore(tmp_path)
    with pytest.raises(Killed):
        model.fit(*data, epochs=3, callbacks=[backup, Kill(2)], verbose=0)
    assert model.fit(*data, epochs=3, callbacks=[backup], verbose=0).epoch == [2]
    assert model.fit(*data, epochs=1, verbose=0).epoch == [0]
