import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.objectives.enumeration import (
    SOURCE,
    Scored,
    gradient,
    ids_of,
    log_probs_of,
    mean_over_pairs,
    rollout_of,
)
from tests.tiny import flat_weights, tiny_model
from tfseqgen.generation.scorers.gan_losses import chord_penalty
from tfseqgen.models import Discriminator
from tfseqgen.objectives import Adversarial
from tfseqgen.objectives.gan.discriminator_pass import DiscriminatorPass
from tfseqgen.ops.rows import stack_padded

PROMPTS = tf.constant([[4, 2], [5, 2]])
REAL, FAKE = tf.constant([[4, 5, 2], [5, 2, 0]]), tf.constant([[2, 0], [4, 2]])


def judge_of(model, **settings):
    judge = Discriminator.from_generator(model, **settings)
    judge.head.assign(tf.random.normal(judge.head.shape))
    return judge


def vectors(ids):
    return tf.one_hot(tf.where(ids > 0, ids, -1), 6)


@pytest.mark.parametrize("architecture", ["transformer", "recurrent"])
def test_prefixes_vectors_and_padding_agree(architecture):
    judge = judge_of(tiny_model(architecture=architecture))
    scores = judge((PROMPTS, REAL))
    np.testing.assert_allclose(judge((PROMPTS, vectors(REAL))), scores, atol=1e-5)
    np.testing.assert_allclose(judge((PROMPTS, REAL[:, :1])), scores[:, :1], atol=1e-5)
    padded = judge((tf.pad(PROMPTS, [[0, 0], [0, 2]]), tf.pad(REAL, [[0, 0], [0, 2]])))
    np.testing.assert_allclose(padded, tf.pad(scores, [[0, 0], [0, 2]]), atol=1e-5)


def test_a_real_reply_under_the_wrong_prompt_is_a_negative():
    judge = judge_of(tiny_model(), per_prefix=False)
    real, fake, misplaced = (
        tf.reduce_sum(judge((PROMPTS, ids)), 1) for ids in (REAL, FAKE, REAL[::-1])
    )
    loss = DiscriminatorPass(judge, PROMPTS, REAL, FAKE, training=False).loss("wasserstein")
    assert float(loss) == pytest.approx(np.mean((fake + misplaced) / 2 - real), abs=1e-5)
    # Under the same prompt, a neighbour's reply is a real one.
    same = tf.gather(PROMPTS, [0, 0])
    scored = DiscriminatorPass(judge, same, REAL, FAKE, training=False)
    assert float(scored.loss("wasserstein")) == pytest.approx(-np.mean(scored.gaps()), abs=1e-5)


def test_a_critic_that_can_read_already_has_a_light_penalty_and_the_usual_rate():
    model, found = tiny_model(), []
    for is_trained in (False, True):
        model.backbone.is_trained = is_trained
        objective = Adversarial(judge_of(model), loss="wasserstein", estimator="softmax")
        found.append([objective.gradient_penalty, objective.optimizer.learning_rate.numpy()])
    np.testing.assert_allclose(found, [[10, 0.01], [0.002, 0.002]], rtol=1e-6)


def test_the_unknown_token_does_not_give_real_texts_away():
    judge = judge_of(tiny_model(tsg.models.LanguageModel))
    scored = DiscriminatorPass(
        judge, PROMPTS[:1, :0], tf.constant([[3, 4, 2]]), FAKE[1:], training=False
    )
    assert float(scored.gaps()[0]) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("is_relaxed", [False, True])
def test_the_penalty_on_embeddings_is_that_on_probability_vectors(is_relaxed):
    judge, shares = judge_of(tiny_model()), tf.constant([0.3, 0.8])
    judge.head.assign(40 * judge.head)  # Steep enough for the chord to count.
    size = judge.target_tokenizer.vocabulary_size
    real, fake = tf.split(stack_padded([REAL, FAKE]), 2)
    real, fake = (tf.one_hot(tf.where(ids > 0, ids, -1), size) for ids in (real, fake))
    if is_relaxed:
        fake = 0.7 * fake + 0.3 * tf.reduce_sum(fake, 2, keepdims=True) / size

    def critic(vectors):
        return tf.reduce_mean(judge.judged(judge((PROMPTS, vectors))), 1)

    of_chords = chord_penalty(critic(real) - critic(fake), tf.norm(real - fake, axis=[1, 2]))
    expected = tsg.losses.gradient_penalty(critic, real, fake, shares) + of_chords
    scored = DiscriminatorPass(judge, PROMPTS, REAL, fake if is_relaxed else FAKE, training=False)
    assert of_chords > 0
    assert float(scored.gradient_penalty(shares)) == pytest.approx(float(expected), rel=1e-3)


@pytest.mark.parametrize("architecture", ["transformer", "recurrent"])
def test_the_penaltys_second_derivative_matches_finite_differences(architecture):
    judge = judge_of(tiny_model(architecture=architecture))
    table = judge.backbone.token_table()

    def penalty():
        scored = DiscriminatorPass(judge, PROMPTS, REAL, FAKE, training=False)
        return scored.gradient_penalty(tf.constant([0.3, 0.8]))

    with tf.GradientTape() as tape:
        value = penalty()
    slope = tf.convert_to_tensor(tape.gradient(value, table))
    step = 1e-4 * slope / tf.norm(slope)
    table.assign_add(step)
    higher = penalty()
    table.assign_sub(2 * step)
    assert float(higher - penalty()) / 2e-4 == pytest.approx(float(tf.norm(slope)), rel=0.03)


def test_the_estimators_mean_is_the_gradient_of_the_expected_score():
    model = tiny_model(max_length=2)
    judge = judge_of(model)
    objective = Adversarial(judge, discount=1.0, temperature=0.8)
    ids, chances = ids_of(model), np.exp(log_probs_of(model, 0.8))
    scores = judge((SOURCE, ids))

    def mean_loss():
        scored, batch = Scored(model, 0.8), {"source_ids": tf.tile(SOURCE, [2, 1])}

        def loss_of(drawn):
            drawn_ids, rewards = tf.gather(ids, drawn), tf.gather(scores, drawn)
            rollout = rollout_of(objective, model, batch, drawn_ids, rewards)
            return objective.loss(scored, {"rollout": rollout}, training=False)

        return mean_over_pairs(chances, loss_of)

    def exact_loss():
        return -tf.reduce_sum(tf.exp(log_probs_of(model, 0.8)) * tf.reduce_sum(scores, 1))

    np.testing.assert_allclose(gradient(model, mean_loss), gradient(model, exact_loss), atol=5e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "hinge"},
        {"loss": "wasserstein", "estimator": "softmax", "discriminator_steps": 2},
        {"estimator": "softmax", "gumbel_temperature": None},
    ],
    ids=["reinforce", "gumbel", "plain"],
)
def test_a_model_learns_from_its_discriminator_alone(settings):
    model = tiny_model(tsg.models.LanguageModel, dropout=0.0)
    objective = Adversarial(Discriminator.from_generator(model), warm_up=20, **settings)
    trainer, before = tsg.Trainer(model, [objective], likelihood_weight=0), flat_weights(model)
    trainer.compile(learning_rate=0.02)
    texts = ["a a a"] * 160
    with pytest.warns(tsg.InputWarning, match="10 of the discriminator's 20 warm-up steps"):
        trainer.fit(texts, batch_size=16, verbose=0)
    assert (flat_weights(model) == before).all()
    assert objective.optimizer.iterations == 10 * objective.discriminator_steps
    alarms = tsg.callbacks.Alarms(ignore=("one_output", "nothing", "copy", "discriminator"))
    trainer.fit(texts, batch_size=16, epochs=8, callbacks=[alarms], verbose=0)
    assert model.log_prob(texts[:1])[0] > np.log(0.5)


def test_both_optimizers_survive_a_save_and_a_loss_that_is_not_finite(tmp_path):
    def make():
        model = tiny_model(dropout=0.0)
        judge = Discriminator(*model.tokenizers(), width=8, decoder_depth=1)
        trainer = tsg.Trainer(model, [Adversarial(judge, warm_up=1)])
        trainer.compile(run_eagerly=True)
        return trainer

    def state(trainer):
        optimizers = trainer.optimizer.variables + trainer.objectives[0].optimizer.variables
        return np.concatenate([x.numpy().ravel() for x in trainer.trainable_weights + optimizers])

    trainer, pairs = make(), (["a", "b", "a b"], ["b", "a a", "a"])
    trainer.fit(*pairs, epochs=2, verbose=0)
    trainer.save(tmp_path / "gan.keras")
    trainer.save_weights(tmp_path / "gan.weights.h5")
    loaded, restored = keras.saving.load_model(tmp_path / "gan.keras"), make()
    restored.load_weights(tmp_path / "gan.weights.h5")
    for other in (loaded, restored):
        assert other.objectives[0].optimizer.iterations == other.objectives[0].steps == 2
        np.testing.assert_array_equal(state(other), state(trainer))

    trainer.objectives[0].discriminator.head.assign(np.full(9, np.inf))
    before = state(trainer)
    with pytest.warns(tsg.InputWarning, match="1 steps were skipped"):
        trainer.fit(*pairs, verbose=0)
    np.testing.assert_array_equal(state(trainer), before)


def test_a_discriminator_with_another_vocabulary_is_refused():
    other = Discriminator.from_generator(tiny_model(words=("b", "a")))
    with pytest.raises(tsg.InputError, match="the model's own tokenizers"):
        tsg.Trainer(tiny_model(), [Adversarial(other)])
