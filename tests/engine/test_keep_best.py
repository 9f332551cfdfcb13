import keras
import pytest

import tfseqgen as tsg
from tests.engine import cases
from tfseqgen.callbacks import GeneratedScores, KeepBest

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
