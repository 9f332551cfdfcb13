"""Search on scripted probabilities, which depend on the whole prefix."""

import itertools

import numpy as np
import pytest
import scipy.special
import tensorflow as tf

from tfseqgen import InputError
from tfseqgen.samplers import Beam, Greedy, Random, blocks
from tfseqgen.text import END_ID

SIZE, LENGTH, INPUTS = 6, 3, 7
WORDS = (3, 4, 5)
LOGITS = np.random.default_rng(0).normal(size=(INPUTS * SIZE**LENGTH, SIZE)) * 1.5
LOGITS[:, :END_ID] = -1e9
SCRIPT = scipy.special.log_softmax(LOGITS, axis=1).astype(np.float32)


def step(tokens, position, state):
    history = state["history"] * SIZE + tokens
    rows = state["input"] * SIZE**LENGTH + history
    return tf.gather(SCRIPT, rows), {**state, "history": history}


def run(sampler, inputs, scripted=step):
    state = {"input": tf.constant(inputs), "history": tf.zeros(len(inputs), tf.int32)}
    ids, log_probs = sampler.sample(scripted, state, tf.range(len(inputs), dtype=tf.int64), LENGTH)
    return [[tuple(row[row > 0]) for row in rows] for rows in ids.numpy()], log_probs.numpy()


def space(source):
    """The log-probability of every output."""
    scores = {}
    for length in range(LENGTH + 1):
        for words in itertools.product(WORDS, repeat=length):
            tokens, history, total = (*words, END_ID)[:LENGTH], 1, 0.0
            for token in tokens:
                total += SCRIPT[source * SIZE**LENGTH + history, token]
                history = history * SIZE + token
            scores[tokens] = total
    return scores


@pytest.mark.parametrize("penalty", [0.0, 0.6, 1.0])
def test_a_beam_as_wide_as_the_space_ranks_it_exactly(penalty):
    width = len(space(0))
    found, log_probs = run(Beam(width, n_best=width, length_penalty=penalty), list(range(INPUTS)))
    for source in range(INPUTS):
        scores = space(source)
        assert found[source] == sorted(scores, key=lambda ids: -scores[ids] / len(ids) ** penalty)
        np.testing.assert_allclose(log_probs[source], [scores[x] for x in found[source]], atol=1e-5)


def test_a_beam_wider_than_the_space_marks_the_spare_places():
    _, log_probs = run(Beam(50, n_best=50), [0])
    assert np.isfinite(log_probs).sum() == len(space(0))


def test_a_beam_of_one_is_greedy_and_a_wider_one_does_better():
    inputs = list(range(INPUTS))
    greedy, greedy_scores = run(Greedy(), inputs)
    assert run(Beam(1), inputs)[0] == greedy
    assert run(Beam(4, length_penalty=0), inputs)[1].sum() > greedy_scores.sum()


@pytest.mark.parametrize("sampler", [Greedy(), Beam(2), Beam(3, n_best=3)])
def test_the_rest_of_the_batch_has_no_effect(sampler):
    assert run(sampler, [5, 0, 3])[0] == [run(sampler, [source])[0][0] for source in (5, 0, 3)]


def test_random_outputs_come_as_often_as_their_probability():
    draws = 20_000
    found, log_probs = run(Random(), [0] * draws)
    found, scores = [rows[0] for rows in found], space(0)
    np.testing.assert_allclose(log_probs[:, 0], [scores[ids] for ids in found], atol=1e-5)
    expected = np.exp(list(scores.values())) * draws
    counts = [found.count(ids) for ids in scores]
    assert np.all(np.abs(counts - expected) < 4 * np.sqrt(expected) + 1)


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({"temperature": 0.5}, [0.01, 0.16, 0.04, 0.09]),
        ({"temperature": 1e12}, [1, 1, 1, 1]),
        ({"temperature": 1e-6}, [0, 1, 0, 0]),
        ({"top_k": 2}, [0, 0.4, 0, 0.3]),
        ({"top_k": 99}, [0.1, 0.4, 0.2, 0.3]),
        ({"top_p": 0.75}, [0, 0.4, 0.2, 0.3]),
        ({"top_p": 0.01}, [0, 1, 0, 0]),
        ({"top_k": 3, "top_p": 0.75}, [0, 0.4, 0, 0.3]),
    ],
)
def test_temperature_and_cut_offs(settings, weights):
    log_probs = tf.tile([[-1e9, *np.log([0.1, 0.4, 0.2, 0.3], dtype=np.float32)]], [20_000, 1])
    tokens = Random(**settings).choose(log_probs, tf.range(20_000, dtype=tf.int64), 0)
    shares = np.bincount(tokens, minlength=5) / 20_000
    np.testing.assert_allclose(shares, np.array([0, *weights]) / sum(weights), atol=0.012)
    assert list(shares > 0) == [weight > 0 for weight in (0, *weights)]


@pytest.mark.parametrize(("size", "k"), [(1000, 1), (1000, 7), (128, 2), (70, 70)])
def test_the_two_stage_top_k_is_exact(size, k):
    values = tf.random.normal([50, size])
    np.testing.assert_array_equal(blocks.top_k(values, k)[1], tf.math.top_k(values, k).indices)


def test_the_two_stage_draw_spans_blocks():
    weights = np.zeros((20_000, 200), np.float32)
    weights[:, [3, 60, 130, 199]] = [1, 2, 3, 4]
    drawn = blocks.draw(tf.constant(weights), 1 - tf.random.uniform([20_000, 2]))
    np.testing.assert_allclose(np.bincount(drawn) / 20_000, weights[0] / 10, atol=0.012)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Beam(0),
        lambda: Beam(2, n_best=3),
        lambda: Random(temperature=0),
        lambda: Random(top_p=2),
    ],
)
def test_impossible_settings_are_refused(make):
    with pytest.raises(InputError):
        make()
