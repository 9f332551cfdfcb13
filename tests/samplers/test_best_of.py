import itertools

import numpy as np
import pytest

import tfseqgen as tsg
from tests.tiny import all_texts, tiny_model
from tfseqgen.samplers import BestOf, Random
from tfseqgen.scoring.best_of_n import expected_maxima, kl_of

TEXTS = all_texts("ab", 2)


def rank(samples):
    return [TEXTS.index(text) for text in samples.outputs]


@pytest.fixture(scope="module")
def model():
    return tiny_model(max_length=2)


def test_the_sampler_and_the_baseline_follow_the_distribution_of_a_maximum(model):
    ranks = rank(tsg.rewards.Samples(outputs=model.generate(["a"] * 8000, sampler=Random(seed=0))))
    at_most = np.cumsum(np.bincount(ranks, minlength=len(TEXTS))) / len(ranks)
    expected = np.diff(at_most**3, prepend=0)
    best = model.generate(["a"] * 2000, sampler=BestOf(3, rank, sampler=Random(seed=1)))
    np.testing.assert_allclose([best.count(x) / len(best) for x in TEXTS], expected, atol=0.04)

    one, _, three = tsg.evaluation.best_of_n(model, ["a"] * 1000, reward=rank, n=3)
    assert (one.kl, three.n) == (0, 3)
    assert one.reward.value == pytest.approx(np.mean(ranks), abs=0.2)
    assert three.reward.value == pytest.approx(expected @ np.arange(len(TEXTS)), abs=0.2)


def test_an_output_keeps_its_own_log_probability_and_a_seed_its_output(model):
    sampler = BestOf(4, rank, sampler=Random(seed=0))
    inputs = ["a", "b", "a b", "b b"]
    outputs, log_probs = zip(
        *(x for (x,) in model.generate_scored(inputs, sampler=sampler)), strict=True
    )
    np.testing.assert_allclose(log_probs, model.log_prob(inputs, outputs), atol=1e-5)
    assert tuple(model.predict(inputs, batch_size=1, sampler=sampler)) == outputs


def test_the_estimate_is_the_mean_over_all_subsets_and_the_kl_that_of_no_ties():
    scores = np.random.default_rng(0).normal(size=(1, 6))
    for size in range(1, 7):
        maxima = [max(subset) for subset in itertools.combinations(scores[0], size)]
        assert expected_maxima(scores, size) == pytest.approx(np.mean(maxima))
        best = np.diff(np.linspace(0, 1, 10_001) ** size)
        assert kl_of(size) == pytest.approx(best @ np.log(best * 10_000), abs=1e-4)


def test_what_it_cannot_do_is_refused(model, tmp_path):
    with pytest.raises(tsg.InputError, match="cannot stream or be exported"):
        model.export(tmp_path / "export", sampler=BestOf(2, rank))
    with pytest.raises(tsg.InputError, match="needs references"):
        BestOf(2, tsg.rewards.Bleu())
    with pytest.raises(tsg.InputError, match="needs a Random sampler"):
        BestOf(2, rank, sampler=tsg.samplers.Greedy())
