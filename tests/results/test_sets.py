import numpy as np
import pytest
import scipy.spatial

from tfseqgen import metrics
from tfseqgen.results import arrays
from tfseqgen.results.manifolds import NEIGHBOURS, Manifolds
from tfseqgen.results.resampling import Resampler

RANDOM = np.random.default_rng(0)
REAL, GENERATED = RANDOM.normal(size=(150, 4)), RANDOM.normal(0.5, 1, (120, 4))


def test_density_and_coverage_follow_their_definitions_in_any_blocks(monkeypatch):
    monkeypatch.setattr(arrays, "_TILE", 32)
    radii = np.sort(scipy.spatial.distance.cdist(REAL, REAL))[:, 5]
    holds = scipy.spatial.distance.cdist(REAL, GENERATED) < radii[:, None]
    expected = holds.sum() / (5 * len(GENERATED)), holds.any(axis=1).mean()
    assert metrics.density_coverage(REAL, GENERATED) == pytest.approx(expected)


def test_the_jackknife_finds_each_subsets_own_balls():
    subsets = Resampler().subsets(len(REAL)), Resampler().subsets(len(GENERATED))
    found = Manifolds(REAL, GENERATED, NEIGHBOURS, subsets).estimates()
    real, generated = REAL[subsets[0][3]], GENERATED[subsets[1][3]]
    expected = (
        *metrics.precision_recall(real, generated),
        *metrics.density_coverage(real, generated),
    )
    assert [each.values[3] for each in found.values()] == pytest.approx(expected)


def test_fd_infinity_removes_most_of_the_bias():
    real, generated = RANDOM.normal(size=(2, 600, 60))
    generated[:, 0] += 2
    assert metrics.frechet_distance(real, generated) > 6.5
    assert metrics.frechet_infinity(real, generated).value == pytest.approx(4, abs=0.8)


def test_mauve_runs_from_apart_to_alike():
    assert metrics.mauve(REAL, REAL) == pytest.approx(1)
    assert metrics.mauve(REAL + 9, GENERATED - 9) < 0.02 < metrics.mauve(REAL, GENERATED) < 0.9


@pytest.mark.parametrize("count", [5, 20, 100])
def test_equally_good_systems_seldom_differ_and_intervals_hold_the_mean(count):
    generator, resampler = np.random.default_rng(count), Resampler(200)
    scores = [
        resampler.mean(first).score(resampler.mean(second))
        for first, second in generator.exponential(size=(600, 2, count))
    ]
    assert np.mean([score.p_value < 0.05 for score in scores]) <= 0.07
    if count < 100:
        assert {score.low for score in scores} == {None}
    else:
        assert np.mean([score.low <= 1 <= score.high for score in scores]) >= 0.93
