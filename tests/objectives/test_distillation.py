"""The KL to a teacher, against sums over every output of a tiny model."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.objectives.enumeration import SOURCE, attach, gradient, ids_of, log_probs_of, rollout_of
from tests.pretrained import checkpoints
from tests.tiny import tiny_model
from tfseqgen.objectives import Distillation
from tfseqgen.ops import divergence


def pair_of_models():
    keras.utils.set_random_seed(0)
    student, teacher = (tiny_model(max_length=2, dropout=0.0, width=x) for x in (8, 12))
    for weight in teacher.trainable_weights:
        weight.assign(2 * weight)
    return student, teacher


def losses_of_each_output(objective, student):
    batch = {"source_ids": SOURCE}
    for ids in tf.split(ids_of(student), 7):
        rollouts = (
            {"rollout": rollout_of(objective, student, batch, ids)} if objective.on_policy else {}
        )
        yield objective.loss(student, {**batch, "target_ids": ids, **rollouts}, training=False)


def test_on_the_teachers_outputs_it_is_the_kl_of_whole_outputs_with_its_gradient():
    student, teacher = pair_of_models()
    attach(objective := Distillation(teacher, on_policy=0), student)
    log_p = log_probs_of(teacher).numpy()

    def expected_loss():
        return tf.reduce_sum(
            np.exp(log_p) * tf.stack(list(losses_of_each_output(objective, student)))
        )

    def exact():
        return tf.reduce_sum(np.exp(log_p) * (log_p - log_probs_of(student)))

    assert exact() > 0.05 and float(expected_loss()) == pytest.approx(float(exact()), 1e-4)
    np.testing.assert_allclose(
        gradient(student, expected_loss), gradient(student, exact), atol=1e-5
    )


def test_in_reverse_on_its_own_samples_it_is_the_reverse_kl_of_whole_outputs():
    student, teacher = pair_of_models()
    attach(objective := Distillation(teacher, on_policy=1, reverse=True), student)
    log_p, log_q = log_probs_of(teacher).numpy(), log_probs_of(student).numpy()
    expected_loss = np.exp(log_q) @ list(losses_of_each_output(objective, student))
    assert expected_loss == pytest.approx(np.exp(log_q) @ (log_q - log_p), 1e-4)


@pytest.mark.parametrize("reverse", [False, True])
def test_chunks_give_the_value_and_the_gradient_of_the_whole(reverse, monkeypatch):
    monkeypatch.setattr(divergence, "_TOKENS_A_CHUNK", 3)
    rng = np.random.default_rng(0)
    student, teacher = (
        divergence.Logits(
            *(tf.constant(rng.normal(size=x), tf.float32) for x in [(7, n), (5, n), 5])
        )
        for n in (2, 4)
    )
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(student)
        logs = [x.log_probs(slice(None)) for x in (teacher, student)][:: -1 if reverse else 1]
        whole = tf.reduce_sum(tf.exp(logs[0]) * (logs[0] - logs[1]), axis=1) * np.arange(7)
        chunked = divergence.softmax_kl(student, teacher, reverse=reverse) * np.arange(7)
    np.testing.assert_allclose(chunked, whole, rtol=1e-5)
    for ours, plain in zip(*(tape.gradient(x, student) for x in (chunked, whole)), strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-4)


def test_a_checkpoint_learns_what_its_teacher_does_under_a_prompt(tmp_path):
    student, teacher = checkpoints.load("t5", dropout=0.0, max_length=10), checkpoints.load("t5")
    weights = [weight.numpy() for weight in teacher.weights]
    trainer = tsg.Trainer(student, [Distillation(teacher, prompt="the cat {text}")])
    trainer.compile(learning_rate=0.01)
    history = trainer.fit(
        ["the dog", "a cat"], ["le chien", "un chat"], epochs=30, verbose=0
    ).history
    assert np.mean(history["teacher_kl"][-3:]) < history["teacher_kl"][0] / 2
    assert all(map(np.array_equal, weights, teacher.get_weights()))
    trainer.save(tmp_path / "trainer.keras")
    assert tsg.models.load(tmp_path / "trainer.keras").objectives[0].prompt == "the cat {text}"


def test_a_teacher_with_other_tokens_is_refused():
    with pytest.raises(tsg.InputError, match="its very tokens"):
        tsg.Trainer(tiny_model(), [Distillation(tiny_model(words=("a", "c")))])
