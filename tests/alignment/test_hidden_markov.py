import itertools

import numpy as np
import tensorflow as tf

from tfseqgen.alignment.hidden_markov import forward_backward

POSITIONS, WORDS = 3, 4


def random_model():
    generator = np.random.default_rng(0)
    jumps = generator.dirichlet(np.ones(POSITIONS), POSITIONS)
    return generator.random((POSITIONS, WORDS)), generator.random(WORDS), jumps


def run(*model):
    return [x.numpy()[0] for x in forward_backward(*(tf.constant(x[None]) for x in model))]


def test_it_equals_the_sum_over_all_alignments():
    emissions, nulls, jumps = random_model()
    total, links, leaps = 0.0, np.zeros_like(emissions), np.zeros_like(jumps)
    for path in itertools.product([None, *range(POSITIONS)], repeat=WORDS):
        chance, here, steps = 1.0, 0, []
        for word, there in enumerate(path):
            if there is None:
                chance *= nulls[word]
            else:
                chance *= jumps[here, there] * emissions[there, word]
                steps.append((word, here, there))
                here = there
        total += chance
        for word, start, end in steps:
            links[end, word] += chance
            leaps[start, end] += chance
    expected = np.log(total), links / total, leaps / total
    for found, right in zip(run(emissions, nulls, jumps), expected, strict=True):
        np.testing.assert_allclose(found, right, rtol=1e-10)


def test_padding_changes_nothing():
    emissions, nulls, jumps = random_model()
    padded = np.pad(emissions, (0, 2)), np.append(nulls, [1, 1]), np.pad(jumps, (0, 2))
    log_likelihood, links, leaps = run(emissions, nulls, jumps)
    expected = log_likelihood, np.pad(links, (0, 2)), np.pad(leaps, (0, 2))
    for found, right in zip(run(*padded), expected, strict=True):
        np.testing.assert_allclose(found, right, rtol=1e-10)
