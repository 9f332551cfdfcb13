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
from tests.pretrained import checkpoints
from tests.tiny import flat_weights, tiny_model
from tfseqgen.generation.scorers.hard_negatives import nearest_other_rows
from tfseqgen.generation.scorers.token_matcher import TokenMatcher
from tfseqgen.models import Discriminator
from tfseqgen.objectives import Adversarial
from tfseqgen.objectives.gan.discriminator_pass import DiscriminatorPass
from tfseqgen.objectives.gan.pairwise_pass import PairwisePass
from tfseqgen.tokenizers.column import Column

PAIRS = ["a", "b", "a b", "b a"] * 4, ["a", "b", "a b", "b a"] * 4


def judge_of(model):
    return Discriminator.from_generator(model, per_prefix=False, matches_tokens=True)


def test_each_real_reply_is_ranked_against_its_own_samples_and_its_hard_negative():
    judge = judge_of(tiny_model())
    sources, real = tf.constant([[4, 2], [5, 2]]), tf.constant([[4, 3, 2], [5, 5, 2]])
    samples = tf.constant([[5, 2, 0], [2, 0, 0], [4, 4, 2], [4, 5, 2]])
    misplaced = tf.constant([[5, 5, 2], [4, 2, 0]])
    scored = PairwisePass(judge, sources, real, samples, misplaced, num_samples=2, training=False)
    of_real = judge.score(["a", "b"], ["a", "b b"])  # Without the unknown token.
    of_samples = judge.score(["a", "a", "b", "b"], ["b", "", "a a", "a b"])
    of_misplaced = judge.score(["a", "b"], ["b b", "a"])
    np.testing.assert_allclose(np.sum(scored.generated_scores, 1), of_samples, atol=1e-5)
    leads = of_real.repeat(2) - of_samples, of_real - of_misplaced
    expected = sum(np.logaddexp(0, -x).mean() for x in leads)
    known = tf.constant([[4, 2, 0], [5, 5, 2]])
    expected += np.mean(judge.matcher_losses(sources, known, misplaced))
    assert float(scored.loss()) == pytest.approx(expected, abs=1e-5)
    np.testing.assert_array_equal(scored.hits(), leads[0] > 0)


def test_the_matcher_learns_from_hard_negatives_and_not_from_samples():
    judge, sources = judge_of(tiny_model()), tf.constant([[4, 2]])

    def slope(sample, misplaced):
        with tf.GradientTape() as tape:
            texts = map(tf.constant, ([[4, 2]], [sample], [misplaced]))
            loss = PairwisePass(judge, sources, *texts, num_samples=1, training=False).loss()
        return tape.gradient(loss, judge.matcher.directions).numpy()

    np.testing.assert_array_equal(slope([5, 2], [5, 2]), slope([4, 5, 5, 2], [5, 2]))
    assert (slope([5, 2], [5, 2]) != slope([5, 2], [4, 5, 2])).any()


def test_the_estimators_mean_is_the_gradient_of_the_expected_scaled_lead():
    model = tiny_model(max_length=2)
    objective = Adversarial(judge_of(model), loss="pairwise", num_samples=2, temperature=0.8)
    ids, chances = ids_of(model), np.exp(log_probs_of(model, 0.8))
    scores = np.array([0, -9, 2, 0.1, -1, 4, 0.3], np.float32)

    def mean_loss():
        scored = Scored(model, 0.8)

        def loss_of(drawn):
            batch, drawn_ids = {"source_ids": SOURCE}, tf.gather(ids, drawn)
            rollout = rollout_of(objective, model, batch, drawn_ids, scores[drawn])
            return objective.loss(scored, {"rollout": rollout}, training=False)

        return mean_over_pairs(chances, loss_of)

    def exact_loss():  # Of a sample against a rival that is drawn from the model as it is.
        leads = scores[:, None] - scores
        worth = (leads / (np.abs(leads) / 2 + 1)) @ chances
        return -tf.reduce_sum(tf.exp(log_probs_of(model, 0.8)) * worth)

    np.testing.assert_allclose(gradient(model, mean_loss), gradient(model, exact_loss), atol=1e-4)


def test_a_hard_negative_has_the_nearest_source_that_differs_in_source_and_target():
    rows = [
        ("the red fox runs", "1"),
        ("the red fox runs", "2"),
        ("the red fox sleeps", "3"),
        ("the red fox runs far", "1"),
        ("the old whale dives", "4"),
        ("the old whale sings", "5"),
    ]
    sources, targets = map(list, zip(*rows, strict=True))
    words = tsg.text.WordTokenizer.from_texts(sources)
    nearest = nearest_other_rows(Column.encode("source", sources, words, 9), targets)
    assert nearest[[0, 1, 4, 5]].tolist() == [2, 3, 5, 4]
    assert nearest_other_rows(Column.encode("source", ["", ""], words, 9), ["1", "2"]).tolist() == [
        0,
        1,
    ]


def test_the_matcher_charges_what_is_left_out_or_added_and_never_padding():
    matcher, vectors = TokenMatcher(3, 1e-3), np.eye(3, dtype=np.float32)
    prompts = vectors[np.array([[0, 1, 2]] * 3)]
    replies = vectors[np.array([[1, 0, 2], [0, 0, 1], [0, 1, 2]])]
    masks = np.float32([[1, 1, 0]] * 3), np.float32([[1, 1, 0], [1, 1, 0], [1, 1, 1]])
    costs = matcher.costs(prompts, masks[0], replies, masks[1]) / np.logaddexp(0, -2)
    np.testing.assert_allclose(costs, [[0, 0, 0], [0, 1, 0], [0, 0, 1]], atol=1e-6)


def test_a_neighbour_with_the_same_prompt_teaches_the_matcher_nothing():
    judge = judge_of(tiny_model())
    sources, real = tf.constant([[4, 2], [4, 2]]), tf.constant([[4, 2], [5, 2]])
    with tf.GradientTape() as tape:
        loss = DiscriminatorPass(judge, sources, real, real, training=False).loss("logistic")
    assert not tape.gradient(loss, judge.matcher.directions).numpy().any()


def test_it_is_warm_before_the_models_first_step_learns_on_and_is_not_warmed_twice(
    tmp_path, monkeypatch
):
    model = tiny_model(dropout=0.0)
    judge = judge_of(model)
    objective = Adversarial(judge, loss="pairwise", warm_up=4)
    trainer, seen = tsg.Trainer(model, [objective], likelihood_weight=0), []
    first = flat_weights(model), flat_weights(judge)

    def note(batch, logs):
        seen.append((flat_weights(model), flat_weights(judge)))

    trainer.compile()
    watch = keras.callbacks.LambdaCallback(on_train_batch_begin=note)
    history = trainer.fit(*PAIRS, batch_size=8, callbacks=[watch], verbose=0).history
    assert (seen[0][0] == first[0]).all() and (seen[0][1] != first[1]).any()
    assert (seen[1][0] != first[0]).any() and (seen[1][1] != seen[0][1]).any()
    assert objective.steps == 4 + 2 and 0 <= history["discriminator_accuracy"][0] <= 1

    monkeypatch.setattr("tfseqgen.objectives.gan.adversarial.warm_up_on_stored_samples", None)
    trainer.save(tmp_path / "gan.keras")
    loaded = keras.saving.load_model(tmp_path / "gan.keras")
    kept = loaded.objectives[0]
    assert (kept.kind, kept.num_samples, kept.warm_up_share(tsg.text.Pairs(*PAIRS))) == (
        "pairwise",
        4,
        0,
    )
    np.testing.assert_array_equal(flat_weights(kept.discriminator), flat_weights(judge))


def test_a_pretrained_model_gets_the_pairwise_loss_unless_it_cannot_have_it():
    judge = Discriminator.from_generator(checkpoints.shared("t5"))
    assert judge.matcher is not None and not judge.backbone.transformer.embedding.trainable
    assert checkpoints.shared("t5").backbone.transformer.embedding.trainable
    assert (Adversarial(judge).kind, Adversarial(judge).num_samples) == ("pairwise", 4)
    assert Adversarial(judge, estimator="softmax").kind == "logistic"
    assert Adversarial(judge_of(tiny_model())).kind == "logistic"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"loss": "pairwise", "estimator": "softmax"}, "needs the reinforce estimator"),
        ({"loss": "pairwise", "num_samples": 1}, "num_samples"),
        ({"loss": "pairwise", "gradient_penalty": 1}, "not pairwise"),
        ({"loss": "hinge", "num_samples": 4}, "one sample of each prompt"),
    ],
)
def test_settings_that_do_not_go_together_are_refused(settings, cause):
    with pytest.raises(tsg.InputError, match=cause):
        Adversarial(judge_of(tiny_model()), **settings)
