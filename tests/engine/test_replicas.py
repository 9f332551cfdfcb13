import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.engine import cases
from tests.engine.cases import trained
from tests.tiny import flat_weights, tiny_model
from tfseqgen import objectives
from tfseqgen.engine import replicas
from tfseqgen.networks.gaussian_words import distributions
from tfseqgen.words.word_order import WordOrder

pytestmark = pytest.mark.filterwarnings("ignore:the reward model (shows no sign|has too few)")


def skip_gram():
    """Otherwise the split of a batch would decide which of its words get a posterior."""
    return cases.skip_gram(posterior_share=1)


MODELS = [
    cases.seq2seq,
    cases.recurrent_language_model,
    cases.classifier,
    cases.reward_model,
    cases.word_aligner,
    cases.embed_align,
    skip_gram,
]
TRAINERS = [cases.by_reward_and_discriminator, cases.by_choices, cases.without_pairs]
plainly_trained = functools.cache(trained)


@pytest.fixture(autouse=True)
def without_noise(monkeypatch):
    monkeypatch.setattr(distributions().Independent, "sample", lambda self, seed: self.mean())
    monkeypatch.setattr(WordOrder, "draw", lambda self, count: 4 + tf.range(count) % 2)


@pytest.mark.parametrize("case", MODELS + TRAINERS)
def test_two_replicas_take_the_steps_of_one_on_uneven_batches(case, two_replicas):
    steps, logs = plainly_trained(case)
    # Tracing takes most of the time, so only one case here has a graph.
    shared_steps, shared_logs = trained(case, two_replicas, eagerly=case is not cases.classifier)
    np.testing.assert_allclose(shared_steps, steps, atol=1e-5, rtol=0)
    assert shared_logs == pytest.approx(logs, abs=1e-5, rel=1e-5)


def test_each_replica_has_noise_of_its_own(two_replicas):
    with two_replicas.scope():
        seeds = keras.random.SeedGenerator(0)
    draws = [two_replicas.run(replicas.next_seed, (seeds,)).values for _ in range(2)]
    assert len(np.unique(np.reshape(draws, [4, 2]), axis=0)) == 4


def test_a_fault_on_one_replica_stops_the_step_on_both(two_replicas):
    def reward(samples):
        return [{"a": 0}[source] for source in samples.sources]

    with two_replicas.scope():
        trainer = tsg.Trainer(tiny_model(), [objectives.Reinforce(reward, entropy_weight=1)])
    trainer.compile(run_eagerly=True)
    before = flat_weights(trainer)
    with pytest.raises(KeyError, match="b"):
        trainer.fit(["a", "b"], verbose=0)
    for replica in (0, 1):
        copies = [each.value.values[replica].numpy().ravel() for each in trainer.trainable_weights]
        np.testing.assert_array_equal(np.concatenate(copies), before)


def test_a_trainer_has_the_same_settings_on_two_replicas(two_replicas):
    with two_replicas.scope():
        trainer = tsg.Trainer(tiny_model(), [objectives.Reinforce(tsg.rewards.Chrf())])
    trainer.compile()
    assert trainer.settings["learning_rate"] == 3e-4


def test_a_trainer_needs_its_models_strategy(two_replicas):
    with two_replicas.scope():
        model = tiny_model()
    with pytest.raises(tsg.InputError, match="same strategy"):
        tsg.Trainer(model, [objectives.MaximumLikelihood()])


@pytest.mark.parametrize(
    ("case", "policy"),
    [(case, "mixed_bfloat16") for case in MODELS]
    + [(case, "mixed_float16") for case in (cases.seq2seq, cases.by_reward_and_discriminator)],
)
def test_mixed_precision_takes_nearly_the_same_steps(case, policy):
    steps, _ = plainly_trained(case)
    keras.config.set_dtype_policy(policy)
    try:
        mixed, logs = trained(case)
    finally:
        keras.config.set_dtype_policy("float32")
    assert np.isfinite([*logs.values()]).all()
    assert np.corrcoef(mixed, steps)[0, 1] > 0.9
    is_kept_exact = case in (cases.word_aligner, cases.embed_align, skip_gram)
    assert np.array_equal(mixed, steps) == is_kept_exact
