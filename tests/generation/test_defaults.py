"""What `compile` and `fit` choose by themselves, by what a model has learned so far."""

import keras
import numpy as np
import pytest

import tfseqgen as tsg
from tests.tiny import tiny_model

FIRST = ["a", "b", "a b"], ["b", "a", "b a"]
SECOND = ["a c", "b"], ["c d", "a"]
NEW_RATE, TRAINED_RATE = 0.01, 0.0005


class Stop(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs=None):
        self.model.stop_training = True


def one_step(model, data, **limits):
    """Take the first step of a long run, and return its peak rate."""
    model.run_eagerly = True
    model.fit(*data, **(limits or {"minutes": 10}), callbacks=[Stop()], verbose=0)
    return pytest.approx(float(model.optimizer.learning_rate))


@pytest.fixture
def trained():
    model = tiny_model(max_length=8)
    model.compile()
    assert one_step(model, FIRST) == NEW_RATE
    return model


def test_a_trained_model_gets_a_twentieth_of_the_rate_however_short_the_run(trained):
    trained.compile()
    assert float(trained.optimizer.learning_rate) == pytest.approx(TRAINED_RATE)
    assert one_step(trained, FIRST) == TRAINED_RATE
    trained.compile()
    assert one_step(trained, FIRST, epochs=5) == TRAINED_RATE


def test_a_further_fit_keeps_its_rate_only_on_the_same_corpus(trained, tmp_path):
    trained.save(tmp_path / "model.keras")
    for model in (trained, tsg.models.load(tmp_path / "model.keras")):
        assert one_step(model, [side[::-1] for side in FIRST]) == NEW_RATE
        assert one_step(model, SECOND) == TRAINED_RATE


def test_the_users_rate_is_left_alone(trained):
    trained.compile(learning_rate=0.01)
    assert one_step(trained, SECOND) == 0.01
    trained.compile()
    trained.optimizer.learning_rate = 0.003
    assert one_step(trained, FIRST) == 0.003


def test_loaded_weights_count_as_trained_and_keep_their_shapes(trained, tmp_path):
    trained.save_weights(tmp_path / "model.weights.h5")
    model = tiny_model(max_length=8)
    model.compile()
    model.load_weights(tmp_path / "model.weights.h5")
    assert one_step(model, SECOND) == TRAINED_RATE
    assert model.target_tokenizer.vocabulary == trained.target_tokenizer.vocabulary


def test_a_stored_new_model_is_still_new_and_so_is_one_whose_fit_was_refused(tmp_path):
    tiny_model().save(tmp_path / "model.keras")
    model = tsg.models.load(tmp_path / "model.keras")
    model.compile()
    with pytest.raises(tsg.InputError):
        model.fit(*FIRST, validation_data=(["a"], []))
    assert one_step(model, SECOND) == NEW_RATE
    assert "c" not in model.target_tokenizer.vocabulary


@pytest.mark.parametrize("settings", [{}, {"copy": True}, {"architecture": "recurrent"}])
def test_fit_adds_the_words_of_a_new_corpus_in_place(settings, tmp_path):
    model = tiny_model(max_length=8, **settings)
    model.compile()
    one_step(model, FIRST)
    count = len(model.weights)
    stale = tsg.Trainer(model, [tsg.objectives.MaximumLikelihood()])
    one_step(model, SECOND)
    assert model.target_tokenizer.vocabulary[4:] == ("a", "b", "c", "d")
    assert len(model.weights) == count
    model.save(tmp_path / "model.keras")
    loaded = tsg.models.load(tmp_path / "model.keras")
    for saved, restored in zip(model.get_weights(), loaded.get_weights(), strict=True):
        np.testing.assert_array_equal(saved, restored)
    stale.compile()
    with pytest.raises(tsg.InputError, match="new Trainer"):
        stale.fit(*SECOND)
    with pytest.raises(tsg.InputError, match="new Trainer"):
        stale.save(tmp_path / "trainer.keras")


def test_weights_that_were_saved_after_growth_load_into_a_grown_model(trained, tmp_path):
    trained.save(tmp_path / "start.keras")
    one_step(trained, SECOND)
    trained.save_weights(tmp_path / "later.weights.h5")
    start = tsg.models.load(tmp_path / "start.keras")
    grown = tsg.models.grow_vocabulary(start, *SECOND)
    grown.load_weights(tmp_path / "later.weights.h5")
    np.testing.assert_array_equal(grown.log_prob(*SECOND), trained.log_prob(*SECOND))
    with pytest.raises(tsg.InputError, match="grow_vocabulary"):
        start.load_weights(tmp_path / "later.weights.h5")


def test_words_that_were_left_out_of_a_corpus_stay_out():
    model = tiny_model(max_length=8)
    model.compile()
    for _ in range(2):
        one_step(model, SECOND)
    assert model.target_tokenizer.vocabulary[4:] == ("a", "b")


def test_a_run_that_diverges_is_an_error():
    model = tiny_model()
    model.compile(keras.optimizers.SGD(1e4), run_eagerly=True)
    with pytest.raises(tsg.InputError, match="diverged"):
        model.fit(*FIRST, epochs=2, verbose=0)


def test_a_few_steps_from_a_poor_start_are_no_divergence():
    model = tiny_model()
    model.head.output_bias.assign(np.eye(model.target_tokenizer.vocabulary_size)[2] * 8)
    model.compile(run_eagerly=True)
    assert model.fit(*FIRST, epochs=2, verbose=0).history["loss"][-1] > 3


def test_a_model_with_no_chat_template_reads_the_earlier_messages_one_a_line():
    turns = [("user", "a"), ("assistant", "b"), ("user", "c"), ("assistant", "d")]
    conversation = [{"role": role, "content": text} for role, text in turns]
    model = tsg.models.for_corpus([conversation], width=8, depth=1)
    expected = model.log_prob(["a", "a\nb\nc"], ["b", "d"])
    np.testing.assert_array_equal(model.log_prob([conversation]), expected)
