"""One trace for all of a stack's blocks computes what the blocks do themselves."""

import numpy as np
import pytest
import tensorflow as tf

import tfseqgen as tsg
from tests.export.test_families import with_random_adapters
from tests.pretrained import checkpoints, newer_checkpoints
from tfseqgen.generation.condition import Condition
from tfseqgen.networks.transformer.activations import ACTIVATIONS
from tfseqgen.networks.transformer.positions import Rotation
from tfseqgen.networks.transformer.stack import Stack
from tfseqgen.ops.graphs import compiled


@pytest.mark.parametrize(
    ("load", "repeats"),
    [
        (lambda: newer_checkpoints.load("gemma3", lora_rank=2), 2),
        (lambda: checkpoints.load("t5", lora_rank=2), 1),
        (lambda: checkpoints.load("t5"), 2),  # Its relative positions learn too.
        (lambda: checkpoints.load("llama", lora_rank=2, dtype="bfloat16"), 1),
    ],
)
def test_the_outputs_and_the_gradients_are_the_same(load, repeats, monkeypatch):
    model = with_random_adapters(load())
    columns = model.encode_examples(tsg.text.Pairs(*checkpoints.PAIRS))
    sources, targets = (tf.constant(each.padded(np.arange(4))) for each in columns.values())

    def outputs_and_gradients():
        condition = Condition.of(sources[: 4 // repeats]).repeated(repeats)
        with tf.GradientTape() as tape:
            log_probs = model.token_log_probs(condition, targets)
        return [log_probs, *tape.gradient(log_probs, model.trainable_weights)]

    expected = outputs_and_gradients()
    monkeypatch.setattr(Stack, "_shares_trace", lambda *_: True)
    for run in (outputs_and_gradients, compiled(outputs_and_gradients)):
        for ours, plain in zip(run(), expected, strict=True):
            np.testing.assert_allclose(ours, plain, atol=1e-3 * np.abs(plain).max())


def test_a_gradient_penalty_has_the_same_gradient(monkeypatch):
    backbone = checkpoints.load("llama").backbone
    inputs, mask = tf.random.normal([2, 3, backbone.width]), tf.ones([2, 3], tf.bool)
    weights = backbone.transformer.decoder.blocks[0].trainable_weights

    def gradients():
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                inner.watch(inputs)
                score = backbone.decode({}, inputs, mask)[..., 0]
            penalty = tf.reduce_sum(tf.square(inner.gradient(score, inputs)))
        return outer.gradient(penalty, weights)

    expected = gradients()
    monkeypatch.setattr(Stack, "_shares_trace", lambda *_: True)
    for ours, plain in zip(compiled(gradients)(), expected, strict=True):
        np.testing.assert_allclose(ours, plain, atol=1e-3 * np.abs(plain).max())


@pytest.mark.parametrize("name", ["silu", "rotation"])
def test_a_gradient_written_by_hand_equals_finite_differences(name):
    rotary = checkpoints.load("llama").backbone.architecture.rotary
    function = ACTIVATIONS.get(name) or Rotation.at(tf.range(3), rotary, 4).apply
    ours, measured = tf.test.compute_gradient(function, [tf.random.normal([3, 8])], delta=1e-2)
    np.testing.assert_allclose(ours, measured, atol=1e-3)
