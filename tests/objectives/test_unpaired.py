import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.objectives.enumeration import rollout_of
from tests.tiny import flat_weights, tiny_model
from tfseqgen import objectives
from tfseqgen.objectives import two_corpora
from tfseqgen.objectives.unsupervised.denoising import Noise

CORPORA = {"x": ["a", "a Oslo", "a a", ""], "y": ["b b"]}
KEY = tf.constant(0, tf.int64)


@pytest.fixture
def model():
    return tiny_model(domains=["x", "y"], copy=True, dropout=0.0)


def batch_for(model, domains):
    trainer = tsg.Trainer(model, [objectives.Denoising()])
    batches = trainer.make_batches(trainer.read_examples(CORPORA), 400, None, training=False)
    return two_corpora.directed(
        tf.nest.map_structure(tf.constant, batches.take(batches.plan()[0])), domains
    )


def test_the_directions_take_turns_and_the_smaller_corpus_is_repeated(model):
    batch = batch_for(model, [0, 1])
    assert batch["domain"].numpy().tolist() == [0, 1] * 3
    assert batch["source"].numpy()[::2].tolist() == [b"b b"] * 3
    assert sorted(batch["source"].numpy()[1::2]) == [b"a", b"a Oslo", b"a a"]
    np.testing.assert_array_equal(batch["target_ids"][::2], batch["source_ids"][1::2])


def test_noise_keeps_to_its_shares_and_its_reach_and_leaves_the_end_last():
    ids = np.tile([*range(10, 30), 2, 0], (500, 1)).astype(np.int32)
    noisy = Noise(0.2, 0.1, 0)(ids, KEY).numpy()
    assert np.sum(noisy > 2) / 10_000 == pytest.approx(0.7, abs=0.02)
    assert np.sum(noisy == 1) / 10_000 == pytest.approx(0.1, abs=0.02)
    assert all(row[np.count_nonzero(row) - 1] == 2 for row in noisy)
    moved = Noise(0, 0, 2)(ids, KEY).numpy()
    np.testing.assert_array_equal(np.sort(moved), np.sort(ids[:, :-1]))
    assert np.abs(moved - ids[:, :-1]).max() == 2


def test_back_translation_is_the_likelihood_of_a_text_given_its_rendering(model):
    objective, batch = objectives.BackTranslation(), batch_for(model, [1])
    objective.attach(model)
    loss = objective.loss(
        model, objective.prepare(model, batch, KEY, training=False), training=False
    )
    expected = model.log_prob(model.generate(["b b"], to="x"), ["b b"], to="y")
    assert float(loss) == pytest.approx(-expected[0], rel=1e-4)
    model.output_bias.assign([0, 0, 0, 0, 40, 50])
    objective.read_corpora([model.preprocessor.encode_sources(texts) for texts in CORPORA.values()])
    rendered = objective.prepare(model, batch, KEY, training=False)["source_ids"]
    assert model.target_tokenizer.decode(rendered) == ["a a a"] * 3


def test_the_reconstruction_reward_is_the_likelihood_of_the_source_given_the_output(model):
    ids = tf.constant([[4, 2, 0], [4, 5, 2]] * 3)
    batch = batch_for(model, [0])

    def rewards_of(**settings):
        objective = objectives.Reconstruction(num_samples=2, temperature=1, **settings)
        return objective.rewards(
            model, batch, rollout_of(objective, model, batch, ids), training=False
        )

    rewards = rewards_of()
    expected = model.log_prob(["a", "a b"] * 3, ["b b"] * 6, to="y") / 3
    np.testing.assert_allclose(rewards, expected, rtol=1e-4)
    held = rewards_of(length=2)
    np.testing.assert_allclose(rewards - held, [1.5, 0] * 3, atol=1e-5)


def test_the_encoder_and_its_adversary_pull_opposite_ways(model):
    adversary, batch = objectives.EncoderAdversary(width=8), batch_for(model, [0, 1])
    adversary.attach(model)

    def accuracy_after_training(weights):
        for _ in range(25):
            adversary.accuracy.reset_state()
            with tf.GradientTape() as tape:
                loss = adversary.loss(model, batch, training=False)
            for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
                weight.assign_sub(0.05 * tf.sign(gradient))
        return float(adversary.accuracy.result())

    assert accuracy_after_training(adversary.weights_to_train) > 0.8
    assert accuracy_after_training(model.backbone.transformer.encoder.trainable_weights) < 0.3


def test_every_objective_joins_in_one_trainer_that_can_be_saved(model, tmp_path):
    discriminator = tsg.models.Discriminator(*model.tokenizers(), width=8, decoder_depth=1)
    goals = [
        objectives.Denoising(drop=0.3),
        objectives.Reconstruction(to="y", num_samples=2),
        objectives.EncoderAdversary(width=8),
        objectives.Adversarial(discriminator, warm_up=0),
    ]
    trainer, before = tsg.Trainer(model, goals), flat_weights(model)
    trainer.compile(run_eagerly=True)
    logs = trainer.fit(CORPORA, epochs=2, verbose=0).history
    assert {"denoising", "reward", "encoder_adversary_accuracy", "discriminator_loss"} < set(logs)
    assert np.isfinite([*logs.values()]).all() and (flat_weights(model) != before).mean() > 0.9
    trainer.save(tmp_path / "trainer.keras")
    loaded = tsg.models.load(tmp_path / "trainer.keras")
    np.testing.assert_array_equal(flat_weights(loaded), flat_weights(trainer))
    assert (loaded.objectives[0].noise.drop, loaded.objectives[1].to) == (0.3, "y")


@pytest.mark.parametrize(
    ("objective", "data", "message"),
    [
        (objectives.MaximumLikelihood, CORPORA, "needs pairs"),
        (objectives.EncoderAdversary, ["a"], "needs two corpora"),
        (objectives.Denoising, {"x": ["a"]}, "each of the domains x and y"),
        (objectives.Denoising, {"x": ["a"], "z": ["b"]}, "one of x, y, not 'z'"),
        (objectives.Denoising, {"x": ["a"], "y": [" "]}, "the corpus y has no text"),
    ],
)
def test_data_that_does_not_suit_is_refused(model, objective, data, message):
    trainer = tsg.Trainer(model, [objective()])
    trainer.compile()
    with pytest.raises(tsg.InputError, match=message):
        trainer.fit(data)
