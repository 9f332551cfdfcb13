import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.tiny import flat_weights, tiny_model
from tfseqgen.engine import schedule
from tfseqgen.engine.inputs import as_examples

SOURCES, TARGETS = ["a", "b", "a b", "b b"], ["b", "a", "b a", ""]


@pytest.fixture(scope="module")
def model():
    model = tiny_model()
    model.compile(learning_rate=0.01)
    return model


def test_stock_habits(model, capsys):
    stop = keras.callbacks.EarlyStopping(min_delta=99, patience=1)
    history = model.fit(
        np.array(SOURCES), TARGETS, epochs=9, validation_data=(SOURCES, TARGETS), callbacks=[stop]
    )
    assert set(history.history) == {
        "loss",
        "perplexity",
        "val_loss",
        "val_perplexity",
        "val_accuracy",
    }
    assert len(history.epoch) == 2
    assert "epoch 2: loss" in capsys.readouterr().err

    per_token = -model.log_prob(SOURCES, TARGETS).sum() / 8
    for batch_size in (1, 3):
        scores = model.evaluate(SOURCES, TARGETS, batch_size=batch_size)
        assert scores[:2] == pytest.approx([per_token, np.exp(per_token)], rel=1e-5)
    assert "val_loss" in model.fit(SOURCES, TARGETS, validation_split=0.25, verbose=2).history
    model.summary()
    assert "TransformerBackbone" in capsys.readouterr().out


def test_a_shuffled_dataset_of_pairs_stays_paired():
    numbers = [str(number) for number in range(50)]
    pairs = tf.data.Dataset.from_tensor_slices((numbers, numbers)).shuffle(50)
    for dataset in (pairs, pairs.batch(7)):
        examples = as_examples(dataset)
        assert list(examples.sources) == list(examples.targets)
        assert sorted(examples.sources) == sorted(numbers)


def test_minutes_end_the_run_and_leave_the_peak_rate():
    model = tiny_model()
    model.compile(learning_rate=0.003, run_eagerly=True)
    peak = float(model.optimizer.learning_rate)
    with pytest.warns(tsg.InputWarning, match="time ran out after"):
        assert len(model.fit(SOURCES, TARGETS, minutes=1e-5, verbose=0).epoch) <= 2
    assert float(model.optimizer.learning_rate) == peak


def test_the_rate_is_planned_over_the_time():
    rates = [
        schedule.Schedule(None, 600, step, step).rate_fraction() for step in (0, 100, 390, 600)
    ]
    assert rates == pytest.approx([0.025, 1, 0.5, 0])


def test_the_best_epoch_is_kept(model):
    best = tsg.callbacks.KeepBest("val_loss")
    opposite = (SOURCES, ["a a a"] * 4)
    history = model.fit(
        SOURCES, TARGETS, epochs=40, validation_data=opposite, callbacks=[best], verbose=0
    )
    assert best.best_epoch < 40
    losses = [*history.history["val_loss"], best.start_logs.get("val_loss", np.inf)]
    assert model.evaluate(*opposite)[0] == pytest.approx(min(losses))


def test_the_same_seed_gives_the_same_weights():
    def train():
        keras.utils.set_random_seed(3)
        model = tiny_model(tsg.models.LanguageModel)
        model.compile()
        model.fit(SOURCES, epochs=3, batch_size=1, verbose=0)
        return flat_weights(model)

    np.testing.assert_array_equal(train(), train())


def test_a_loss_that_is_not_finite_never_reaches_the_weights():
    model = tiny_model(tsg.models.LanguageModel)
    model.output_bias.assign(model.output_bias.numpy() + np.inf)
    before = flat_weights(model)
    model.compile("adam")
    with (
        pytest.raises(tsg.InputError, match="diverged"),
        pytest.warns(tsg.InputWarning, match="2 steps were skipped"),
    ):
        model.fit(SOURCES, epochs=2, verbose=0)
    np.testing.assert_array_equal(flat_weights(model), before)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SOURCES, TARGETS[:3]), "4 sources but 3 targets"),
        ((SOURCES,), "needs targets"),
        (([], []), "no texts"),
    ],
)
def test_bad_corpora(model, arguments, message):
    with pytest.raises(tsg.InputError, match=message):
        model.fit(*arguments)
