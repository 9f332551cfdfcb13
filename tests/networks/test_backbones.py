import keras
import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.engine.cases import PAIRS, words
from tests.tiny import flat_weights
from tfseqgen.layers import Backbone, RecurrentBackbone, TransformerBackbone


@keras.saving.register_keras_serializable(package="tests")
class RunningSum(Backbone):
    """The sum of all embeddings so far, through a layer that has not been built."""

    def __init__(self, vocabulary_size, width=4, **kwargs):
        super().__init__(vocabulary_size, width, **kwargs)
        self.dense = keras.layers.Dense(width, activation="tanh")

    def start(self, rows, condition, *, training=False):
        if condition is None:
            return tf.zeros([rows, self.width])
        return tf.reduce_sum(self.embed(condition) * self.counts(condition)[..., None], axis=1)

    def counts(self, condition):
        return tf.cast(condition > 0, tf.float32)

    def decode(self, state, inputs, mask, *, training=False):
        return self.dense(state[:, None] + tf.cumsum(inputs, axis=1))

    def step(self, state, inputs, position):
        return self.dense(state + inputs), state + inputs


class Forgetful(RunningSum):
    def step(self, state, inputs, position):
        return self.dense(state + inputs), state


class ReadsPadding(RunningSum):
    def counts(self, condition):
        return tf.ones_like(condition, tf.float32)


@pytest.mark.parametrize("kind", [TransformerBackbone, RecurrentBackbone])
@pytest.mark.parametrize(("encoder_depth", "conditional"), [(1, True), (0, True), (0, False)])
def test_our_steps_equal_our_full_pass(kind, encoder_depth, conditional):
    backbone = kind(9, 8, encoder_depth=encoder_depth, decoder_depth=2, heads=2)
    assert backbone.check(conditional=conditional) is None


@pytest.mark.parametrize("kind", [TransformerBackbone, RecurrentBackbone])
def test_a_prompt_is_read_as_the_beginning_of_the_sequence(kind):
    backbone = kind(9, 8, encoder_depth=0, decoder_depth=2, heads=2)
    prompts, rest = tf.constant([[4, 5, 6], [7, 0, 0]]), tf.constant([[8, 4], [5, 6]])
    whole = backbone(tf.constant([[4, 5, 6, 8, 4], [7, 5, 6, 0, 0]]))
    np.testing.assert_allclose(backbone(rest, prompts), [whole[0, 3:], whole[1, 1:3]], atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "message"), [(Forgetful, "step differs .* position 1"), (ReadsPadding, "padding")]
)
def test_the_check_finds_a_fault(kind, message):
    with pytest.raises(tsg.InputError, match=message):
        kind(9).check()


def test_a_users_backbone_trains_takes_objectives_saves_and_exports(tmp_path):
    model = tsg.models.Seq2Seq(words(), backbone=RunningSum(6), max_length=3)
    judge = tsg.models.Discriminator.from_generator(model)
    np.testing.assert_array_equal(flat_weights(judge.backbone), flat_weights(model.backbone))
    objectives = [
        tsg.objectives.Reinforce(tsg.rewards.Chrf()),
        tsg.objectives.Adversarial(judge, estimator="softmax", warm_up=0),
    ]
    trainer, before = tsg.Trainer(model, objectives), flat_weights(model.backbone)
    trainer.compile(run_eagerly=True)
    trainer.fit(*PAIRS, verbose=0)
    assert (flat_weights(model.backbone) != before).mean() > 0.8

    trainer.save(tmp_path / "trainer.keras")
    loaded = tsg.models.load(tmp_path / "trainer.keras")
    np.testing.assert_array_equal(flat_weights(loaded), flat_weights(trainer))
    model.export(tmp_path / "export")
    export = tf.saved_model.load(str(tmp_path / "export"))
    served = export.serve(text=tf.constant(PAIRS[0]))
    texts = [text.decode() for text in served["text"].numpy()]
    np.testing.assert_allclose(served["log_prob"], model.log_prob(PAIRS[0], texts), atol=1e-5)


def test_an_unregistered_backbone_can_still_be_a_reference():
    model = tsg.models.LanguageModel(words(), backbone=Forgetful(6))
    np.testing.assert_array_equal(model.frozen_copy().get_weights()[-1], model.get_weights()[-1])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tsg.models.Seq2Seq(words(), backbone=RunningSum(7)), "vocabulary of 7"),
        (lambda: tsg.models.Seq2Seq(words(), backbone=RunningSum(6), width=8), "width is for"),
        (lambda: tsg.models.Seq2Seq(words(), backbone=RunningSum(6), copy=True), "the encoder"),
        (lambda: tsg.models.Seq2Seq(words(), backbone=keras.layers.Dense(4)), "layers.Backbone"),
        (lambda: tsg.models.LanguageModel(words(), backbone=TransformerBackbone(6, 4)), "decoder-"),
    ],
)
def test_a_backbone_that_does_not_suit_is_refused(make, message):
    with pytest.raises(tsg.InputError, match=message):
        make()
