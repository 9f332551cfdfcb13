import types

import keras
import pytest

import tfseqgen as tsg
from tests.engine import cases
from tfseqgen.callbacks import GeneratedScores, KeepBest
from tfseqgen.migrations.checkpoint_state import upgrade_snapshot

# The first epoch has the lowest of every log, and the second the highest.
VALUES = [1.0, 3.0, 2.0]


class SetLogs(keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs):
        logs.update(dict.fromkeys([*logs, "val_own", "val_chrf"], VALUES[epoch]))


def by_reward():
    objective = tsg.objectives.Reinforce(tsg.rewards.Length(1), num_samples=2)
    return tsg.Trainer(cases.seq2seq()[0], [objective]), cases.PAIRS


def fit(case, callbacks):
    model, data = case()
    model.compile(run_eagerly=True)
    model.fit(*data, validation_data=data, epochs=3, callbacks=[SetLogs(), *callbacks], verbose=0)


@pytest.mark.parametrize(
    ("case", "monitor", "epoch"),
    [
        (cases.seq2seq, "val_accuracy", 2),
        (cases.recurrent_language_model, "val_loss", 1),
        (cases.classifier, "val_loss", 1),
        (by_reward, "val_reward", 2),
    ],
)
def test_by_default_it_chooses_as_the_commands_do(case, monitor, epoch):
    fit(case, [best := KeepBest()])
    assert (best.monitor, best.best_epoch, best.best) == (monitor, epoch, VALUES[epoch - 1])


def test_the_mode_follows_the_log_unless_it_is_given():
    GeneratedScores(*cases.PAIRS, "chrf")
    by_epoch = {
        KeepBest("val_accuracy"): 2,
        KeepBest("val_chrf"): 2,
        KeepBest("val_perplexity"): 1,
        KeepBest("val_own"): 1,
        KeepBest(monitor="val_own", mode="max"): 2,
        KeepBest("val_accuracy", mode="min"): 1,
    }
    fit(cases.seq2seq, by_epoch)
    assert [best.best_epoch for best in by_epoch] == list(by_epoch.values())


@pytest.mark.parametrize(
    ("epoch", "monitor", "best"), [(0, "score", 7.0), (4, "val_accuracy", 0.6)]
)
def test_an_older_checkpoint_gives_the_best_value_of_todays_log(epoch, monitor, best):
    logs = {"score": [1.0] * 4, "val_loss": [9.0, 7.0], "val_accuracy": [0.5, 0.6]}
    snapshot = {
        "format_version": 2,
        "variables": {},
        "history": {"epoch": [0, 1, 2, 3], "logs": logs},
        "callbacks": {"KeepBest 0": {"best": 7.0, "best_epoch": epoch, "weights": []}},
    }
    every_second_epoch = types.SimpleNamespace(
        model=cases.classifier()[0], limits=[1, 4, None], validates_after=lambda n: n % 2 == 0
    )
    callback = KeepBest(monitor)
    callback.set_state(
        upgrade_snapshot(snapshot, every_second_epoch, {})["callbacks"]["KeepBest 0"]
    )
    assert callback.best == best
