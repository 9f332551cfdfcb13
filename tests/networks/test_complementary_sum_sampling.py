import collections
import itertools

import keras
import numpy as np
import pytest
import scipy.special
import scipy.stats
import tensorflow as tf

from tfseqgen.layers import ComplementarySumSampling

HIDDEN = tf.constant([[10.0, -20.0], [5.0, 30.0], [0.0, 0.0]])
TARGETS = tf.constant([1, 4, 1])


def scores_of(head):
    return HIDDEN.numpy() @ head.vectors.table.numpy().T + head.biases.numpy()


@pytest.mark.parametrize(
    ("num_samples", "training"), [(1, False), (None, True), (4, True), (99, True)]
)
def test_over_the_whole_vocabulary_it_is_the_softmax(num_samples, training):
    head = ComplementarySumSampling(6, 2, num_samples=num_samples)
    expected = scipy.special.log_softmax(scores_of(head), axis=1)[range(3), TARGETS]
    np.testing.assert_allclose(head(HIDDEN, TARGETS, training=training), expected, rtol=1e-5)


def test_the_mean_over_all_samples_is_the_exact_normaliser():
    head = ComplementarySumSampling(6, 2, num_samples=2)
    estimate = tf.function(lambda: head.log_normalizer(HIDDEN, TARGETS, training=True))
    found = collections.Counter(tuple(np.round(estimate().numpy(), 4)) for _ in range(600))
    assert len(found) == len(list(itertools.combinations([0, 2, 3, 5], 2)))
    assert scipy.stats.chisquare(list(found.values())).pvalue > 0.01
    exact = np.exp(scores_of(head)).sum(axis=1)
    np.testing.assert_allclose(np.exp(list(found)).mean(axis=0), exact, rtol=2e-4)


def test_it_saves_inside_a_users_model(tmp_path):
    inputs = keras.Input([2]), keras.Input([], dtype="int32")
    model = keras.Model(inputs, ComplementarySumSampling(6, 2, num_samples=2)(*inputs))
    model.save(tmp_path / "own.keras")
    loaded = keras.saving.load_model(tmp_path / "own.keras")
    np.testing.assert_array_equal(loaded((HIDDEN, TARGETS)), model((HIDDEN, TARGETS)))
