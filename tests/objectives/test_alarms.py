import contextlib

import numpy as np
import pytest

import tfseqgen as tsg
from tests.tiny import all_texts, tiny_model
from tfseqgen.callbacks import Alarms, TrainingWarning

PROMPTS = all_texts("abc", 2)[1:]


@pytest.fixture(scope="module")
def model():
    return tiny_model(words=list("abc"))


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("one_output", lambda prompt: "b a"),
        ("nothing", lambda prompt: ""),
        ("copy", lambda prompt: prompt),
        (None, lambda prompt: prompt.translate(str.maketrans("abc", "bca"))),
    ],
    ids=["one_output", "nothing", "copy", "healthy"],
)
def test_each_collapse_raises_its_alarm(model, name, answer, monkeypatch):
    monkeypatch.setattr(model, "generate", lambda prompts, **_: [*map(answer, prompts)])
    with pytest.warns(TrainingWarning) if name else contextlib.nullcontext():
        assert replay(model, PROMPTS, loss=[1]) == [name] * bool(name)


def test_one_output_for_a_few_prompts_is_no_collapse(model, monkeypatch):
    monkeypatch.setattr(model, "generate", lambda prompts, **_: ["b a"] * len(prompts))
    assert not replay(model, PROMPTS[:3], loss=[1])


def replay(model, prompts=None, **steps):
    """The alarms of a run with these values at each step, logged as Keras logs them."""
    alarms = Alarms(prompts, every=10)
    alarms.set_model(model)
    alarms.on_train_begin()
    alarms.on_epoch_begin(0)
    for step in range(len(next(iter(steps.values())))):
        alarms.on_train_batch_end(step, {x: np.mean(y[: step + 1]) for x, y in steps.items()})
    alarms.on_train_end()
    return list(alarms.raised)


def test_a_discriminator_that_wins_late_in_an_epoch_is_noticed(model):
    with pytest.warns(TrainingWarning, match="at step 90, the discriminator is right 100%"):
        assert replay(model, discriminator_accuracy=[0.6] * 80 + [1] * 20) == ["discriminator"]
    assert not replay(model, discriminator_accuracy=[0.6] * 80 + [0.9, 1] * 10)


def test_a_kl_that_runs_away_is_noticed(model):
    ramp, length = np.linspace(0, 1, 100), [12] * 100
    with pytest.warns(TrainingWarning, match="set a kl_target"):
        assert replay(model, reward=ramp, kl=30 * ramp, length=length) == ["runaway"]
    assert not replay(model, reward=ramp, kl=4 * ramp, length=length)
    with pytest.warns(TrainingWarning, match="at step 7, the KL runs away"):
        assert replay(model, reward=[1] * 7, kl=90 * ramp[::15], length=[12] * 7) == ["runaway"]


def test_an_unconstrained_discriminator_of_soft_vectors_raises_the_alarm():
    model = tiny_model(tsg.models.LanguageModel)
    judge = tsg.models.Discriminator.from_generator(model, per_prefix=False)
    settings = {"estimator": "softmax", "gumbel_temperature": None, "warm_up": 99}
    settings["optimizer"] = tsg.optimizers.Muon(0.02)
    trainer = tsg.Trainer(
        model, [tsg.objectives.Adversarial(judge, **settings)], likelihood_weight=0
    )
    trainer.compile()
    with pytest.warns(TrainingWarning, match="the Wasserstein loss"):
        trainer.fit(["a b"] * 800, batch_size=8, verbose=0)
    assert list(trainer.alarms) == ["discriminator"]


def test_a_trainer_has_alarms_unless_it_is_given_its_own():
    model = tiny_model(words=list("abc"))
    model.output_bias.assign(np.eye(7)[2] * 30)  # It ends at once.
    trainer = tsg.Trainer(model, [tsg.objectives.Reinforce(tsg.rewards.Length())])
    trainer.compile(run_eagerly=True)
    with pytest.warns(TrainingWarning, match="16 of 16 samples are empty"):
        trainer.fit(["a"], verbose=0)
    assert list(trainer.alarms) == ["nothing"]
    trainer.fit(["a"], callbacks=[Alarms(ignore=("nothing",))], verbose=0)
    assert not trainer.alarms


@pytest.fixture
def trained(monkeypatch):
    """A model whose first bias says how many of its outputs are empty, from 0 to 1."""
    model = tiny_model(words=list("abc"))
    model.backbone.is_trained, model.stop_training = True, False

    def generate(prompts, **_):
        empty = round(float(model.output_bias[0]) * len(prompts))
        return [""] * empty + [f"c c c {prompt}" for prompt in prompts[empty:]]

    monkeypatch.setattr(model, "generate", generate)
    return model


def watch(model, shares, at_the_end=None):
    """Run until the alarms stop it, and return them and the share that the model ends with."""

    def set_share(share):
        model.output_bias.assign(np.full(model.output_bias.shape, share))

    alarms = Alarms(PROMPTS, every=1)
    alarms.set_model(model)
    set_share(shares[0])
    alarms.on_train_begin()
    alarms.on_epoch_begin(0)
    for step, share in enumerate(shares[1:]):
        if not model.stop_training:
            set_share(share)
            alarms.on_train_batch_end(step, {"loss": 1})
    alarms.on_epoch_end(0)
    if at_the_end is not None:
        set_share(at_the_end)
    alarms.on_train_end()
    return alarms, pytest.approx(float(model.output_bias[0]))


def test_a_collapse_ends_the_run_with_its_last_healthy_weights(trained):
    with pytest.warns(TrainingWarning, match="gone back to the weights of step 2"):
        alarms, share = watch(trained, [0, 0.1, 0.2, 0.45, 1, 0.3], at_the_end=0.45)
    assert (share, alarms.went_back_to) == (0.2, 2)


def test_collapsed_weights_that_a_callback_restores_are_not_the_result(trained):
    with pytest.warns(TrainingWarning, match="samples are empty"):
        assert watch(trained, [0, 0.1], at_the_end=1)[1] == 0.1


def test_a_fault_that_the_model_began_with_is_no_collapse(trained):
    with pytest.warns(TrainingWarning, match="samples are empty"):
        alarms, share = watch(trained, [0.9, 1, 0.95])
    assert (share, alarms.went_back_to) == (0.95, None)


def test_what_the_targets_teach_raises_no_alarm(model):
    trainer = tsg.Trainer(model, [tsg.objectives.MaximumLikelihood()])
    assert trainer.default_alarms(tsg.text.Pairs(PROMPTS, PROMPTS)).ignore == {"copy"}
    assert not trainer.default_alarms(tsg.text.Pairs(PROMPTS, PROMPTS[::-1])).ignore
