"""What Keras's users count on."""

import keras
import numpy as np
import pytest

import tfseqgen as tsg
from tests.engine import cases
from tests.networks.test_backbones import RunningSum
from tests.tiny import SOURCES, TARGETS, flat_weights
from tfseqgen.engine.variable_paths import variables_by_path

pytestmark = pytest.mark.filterwarnings("ignore:the reward model (shows no sign|has too few)")


def small_generator(backbone=RunningSum):
    return tsg.models.Seq2Seq(cases.words(), backbone=backbone(6), max_length=3), cases.PAIRS


def small_trainer(backbone=RunningSum):
    model, data = small_generator(backbone)
    return tsg.Trainer(model, [tsg.objectives.MaximumLikelihood()]), data


def compiled(case, optimizer=None):
    keras.utils.set_random_seed(0)
    model, data = case()
    model.compile(optimizer or keras.optimizers.SGD(0.1), run_eagerly=True)
    return model, data


EVERY_KIND = [
    small_generator,
    small_trainer,
    cases.classifier,
    cases.reward_model,
    cases.word_aligner,
    cases.embed_align,
    cases.skip_gram,
]


@pytest.mark.parametrize("case", [small_generator, small_trainer, cases.classifier])
def test_one_batch_is_one_step_of_fit(case):
    model, data = compiled(case)
    assert model.test_on_batch(*data) == pytest.approx(model.evaluate(*data))
    logs = model.train_on_batch(*data, return_dict=True)
    other, _ = compiled(case)
    assert logs["loss"] == pytest.approx(other.fit(*data, verbose=0).history["loss"][0])
    np.testing.assert_allclose(flat_weights(model), flat_weights(other), atol=1e-6)
    with pytest.raises(tsg.InputError, match="weights"):
        model.train_on_batch(*data, sample_weight=[1] * 4)


@pytest.mark.parametrize("case", EVERY_KIND)
def test_a_regularizer_is_in_the_loss_and_in_the_step(case):
    losses, values = [], []
    for regularizer in (None, keras.regularizers.L2(0.5)):
        model, data = compiled(case)
        weight = max(model.weights_to_train, key=lambda each: np.square(each.numpy()).sum())
        weight.regularizer, before = regularizer, weight.numpy()
        losses.append(model.train_on_batch(*data, return_dict=True)["loss"])
        values.append(weight.numpy())
    assert losses[1] - losses[0] == pytest.approx(0.5 * np.square(before).sum(), rel=1e-3)
    np.testing.assert_allclose(values[0] - values[1], 0.1 * before, atol=1e-5)


@pytest.mark.parametrize("case", [small_generator, small_trainer])
def test_an_added_loss_counts_once_in_every_step(case):
    class Costly(RunningSum):
        def decode(self, state, inputs, mask, *, training=False):
            self.add_loss(keras.ops.convert_to_tensor(7.0))
            return super().decode(state, inputs, mask)

    plain, data = compiled(case)
    costly, _ = compiled(lambda: case(Costly))
    for _ in range(2):
        first, second = (x.train_on_batch(*data, return_dict=True)["loss"] for x in (plain, costly))
        assert second - first == pytest.approx(7, abs=1e-5)


def test_a_discriminators_regularizer_is_in_its_own_loss():
    logs = []
    for regularizer in (None, keras.regularizers.L1(1.0)):
        keras.utils.set_random_seed(0)
        model, data = small_generator()
        judge = tsg.models.Discriminator.from_generator(model)
        judge.head.regularizer, size = regularizer, np.abs(judge.head.numpy()).sum()
        trainer = tsg.Trainer(model, [tsg.objectives.Adversarial(judge)])
        trainer.compile(run_eagerly=True)
        logs.append(trainer.test_on_batch(*data, return_dict=True))
    assert logs[1]["discriminator_loss"] - logs[0]["discriminator_loss"] == pytest.approx(
        size, 1e-3
    )
    assert logs[1]["loss"] == pytest.approx(logs[0]["loss"])


def test_predict_honours_an_argument_or_refuses_it(translator, capsys):
    assert list(translator.predict(SOURCES, batch_size=2, verbose=1)) == TARGETS
    assert "5/5" in capsys.readouterr().err
    classifier, (texts, _) = cases.classifier()
    np.testing.assert_allclose(classifier.predict(texts, 1), classifier.predict(texts), atol=1e-6)
    with pytest.raises(tsg.InputError, match="own limit"):
        translator.predict(SOURCES, max_length=99)
    for model in (translator, classifier):
        with pytest.raises(TypeError, match="steps"):
            model.predict(texts, steps=1)


@pytest.mark.parametrize(
    ("case", "monitor", "mode"),
    [
        (small_generator, "val_accuracy", "max"),
        (small_generator, "val_perplexity", "min"),
        (small_trainer, "nll", "min"),
        (cases.classifier, "accuracy", "max"),
    ],
)
def test_one_callback_needs_no_list_and_finds_which_way_is_better(case, monitor, mode):
    model, data = compiled(case)
    stop = keras.callbacks.EarlyStopping(monitor, min_delta=99, patience=1)
    history = model.fit(*data, epochs=9, validation_data=data, callbacks=stop, verbose=0)
    assert (len(history.epoch), stop.mode) == (2, mode)


@pytest.mark.filterwarnings("ignore:the time ran out")
def test_a_run_in_minutes_shows_no_total_of_epochs(capsys):
    model, data = compiled(cases.classifier)
    model.fit(*data, minutes=1e-5, verbose=2)
    assert capsys.readouterr().out.splitlines()[0] == "Epoch 1"


def test_no_epochs_leave_the_weights_alone_under_a_moving_average():
    model, data = compiled(cases.classifier, keras.optimizers.SGD(0.1, use_ema=True))
    for _ in range(2):  # With averages of zero, and then with stale ones.
        model.table.assign_add(np.ones(model.table.shape))
        before = flat_weights(model)
        model.fit(*data, epochs=0, verbose=0)
        np.testing.assert_array_equal(flat_weights(model), before)
        model.fit(*data, verbose=0)


def test_a_model_is_read_and_written_through_a_link(tmp_path):
    model, _ = cases.classifier()
    link, blob = tmp_path / "link.keras", tmp_path / "blob"
    link.symlink_to(blob)
    model.save(link)
    assert link.is_symlink() and blob.is_file()
    np.testing.assert_array_equal(flat_weights(tsg.models.load(link)), flat_weights(model))


@pytest.mark.parametrize(
    "make",
    [
        lambda words: tsg.models.Seq2Seq(words, width=2**20),
        lambda words: tsg.models.LanguageModel(words, depth=10**7),
        lambda words: tsg.models.RewardModel(words, width=2**20),
        lambda words: tsg.models.TextClassifier(words, 2, width=10**8),
        lambda words: tsg.models.BayesianSkipGram(words, latent_dim=10**12),
        lambda words: tsg.models.WordAligner(words, words, width=10**12),
    ],
)
def test_a_model_too_large_for_memory_is_refused(make):
    with pytest.raises(tsg.InputError, match="this machine has"):
        make(cases.words())


@pytest.mark.parametrize("case", [*EVERY_KIND, cases.by_reward_and_discriminator])
def test_every_variable_has_one_path_that_a_second_model_shares(case):
    found = []
    for _ in range(2):
        model, _ = compiled(case, keras.optimizers.Adam())
        model.optimizer.build(model.weights_to_train)
        paths = variables_by_path(model)
        assert len({id(each) for each in paths.values()}) == len(paths)
        assert {id(each) for each in (*model.variables, *model.optimizer.variables)} <= set(
            map(id, paths.values())
        )
        found.append(list(paths))
    assert found[0] == found[1]
