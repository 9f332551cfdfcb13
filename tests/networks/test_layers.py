import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfseqgen import layers
from tfseqgen.networks.dropout import ByteDropout
from tfseqgen.networks.packing import Packing

DECODERS = [layers.TransformerDecoder, layers.RecurrentDecoder]
ENCODERS = [layers.TransformerEncoder, layers.RecurrentEncoder]


@pytest.mark.parametrize("kind", DECODERS)
@pytest.mark.parametrize("reads_memory", [True, False])
def test_steps_equal_the_full_pass(kind, reads_memory):
    decoder = kind(8, depth=2, heads=2, reads_memory=reads_memory)
    inputs = tf.random.normal([2, 4, 8])
    memory = {"memory": tf.random.normal([2, 3, 8]), "memory_mask": tf.sequence_mask([3, 1])}
    memory = memory if reads_memory else {}
    whole, state = decoder(inputs, **memory), decoder.initial_state(2, **memory)
    for position in range(4):
        output, state = decoder.step(inputs[:, position], position, state)
        np.testing.assert_allclose(output, whole[:, position], atol=1e-5)


@pytest.mark.parametrize("kind", ENCODERS)
def test_padding_has_no_effect(kind):
    encoder, inputs = kind(8, depth=2), tf.random.normal([2, 5, 8])
    padded = encoder(inputs, mask=tf.sequence_mask([5, 2]))
    np.testing.assert_allclose(padded[1:, :2], encoder(inputs[1:, :2]), atol=1e-5)


@given(st.lists(st.lists(st.booleans(), min_size=4, max_size=4), min_size=1, max_size=4))
def test_packing_loses_nothing_under_any_mask(mask):
    mask[0][2] = True
    packing, values = Packing(tf.constant(mask)), tf.random.normal([len(mask), 4, 6])
    packed = packing.pack(values)
    np.testing.assert_array_equal(packing.unpack(packed), values * np.array(mask)[..., None])
    np.testing.assert_array_equal(packing.merge_heads(packing.split_heads(packed, 2)), packed)


def test_dropout_keeps_the_mean_and_changes_each_call():
    dropout, ones = ByteDropout(0.25), tf.ones([401, 99])
    first, second = (dropout(ones, training=True).numpy() for _ in range(2))
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert (first != second).any()


@pytest.mark.parametrize(("encoder", "decoder"), list(zip(ENCODERS, DECODERS, strict=True)))
def test_the_layers_serve_in_a_functional_model(encoder, decoder, tmp_path):
    source, target = (keras.Input([None], dtype="int32") for _ in range(2))
    embedding = layers.TokenEmbedding(9, 8)
    memory = encoder(8, depth=1)(embedding(source))
    outputs = keras.layers.Dense(9)(decoder(8, depth=1)(embedding(target), memory))
    model = keras.Model([source, target], outputs)
    ids = np.array([[4, 5, 0, 0]])
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.train_on_batch([ids, ids], ids)
    model.save(tmp_path / "own.keras")
    loaded = keras.saving.load_model(tmp_path / "own.keras")
    np.testing.assert_allclose(loaded([ids[:, :2]] * 2), model([ids, ids])[:, :2], atol=1e-5)


def test_the_gradient_ignores_padding_and_matches_finite_differences():
    decoder, inputs = layers.TransformerDecoder(4, depth=1, heads=2), tf.random.normal([2, 3, 4])
    mask, weights = tf.sequence_mask([3, 1]), tf.random.normal([2, 3, 4])

    def score(inputs):
        return tf.reduce_sum(decoder(inputs, inputs, inputs_mask=mask, memory_mask=mask) * weights)

    (exact,), (estimated,) = tf.test.compute_gradient(score, [inputs])
    np.testing.assert_allclose(exact, estimated, atol=0.01)
