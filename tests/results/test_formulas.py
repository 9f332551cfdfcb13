import itertools

import numpy as np
import pytest
import scipy.linalg
import scipy.spatial
import scipy.special
import scipy.stats

from tfseqgen import InputError, InputWarning, metrics
from tfseqgen.results import frechet
from tfseqgen.results.kernel_distance import standard_error

RANDOM = np.random.default_rng(0)
REAL = RANDOM.normal(size=(200, 6)) @ RANDOM.normal(size=(6, 6))
GENERATED = RANDOM.normal(size=(150, 6)) @ RANDOM.normal(size=(6, 6)) + 0.5


def by_sqrtm(real, generated):
    first, second = np.cov(real.T), np.cov(generated.T)
    root = scipy.linalg.sqrtm(first @ second).real
    return np.sum((real.mean(0) - generated.mean(0)) ** 2) + np.trace(first + second - 2 * root)


def test_the_frechet_distance_is_scipys():
    assert metrics.frechet_distance(REAL, GENERATED) == pytest.approx(
        by_sqrtm(REAL, GENERATED), rel=1e-10
    )


@pytest.mark.filterwarnings("ignore:.*biased")
@pytest.mark.parametrize("shape", [(600, 256), (30, 256)])
def test_a_set_is_at_no_distance_from_itself(shape):
    features = np.random.default_rng(0).normal(size=shape) * np.geomspace(1e-4, 100, shape[1])
    statistics = metrics.Statistics.of(features)
    assert 0 <= metrics.frechet_distance(features, features) < 1e-6
    assert 0 <= metrics.frechet_distance(statistics, statistics) < 1e-6


def test_a_singular_covariance_gives_the_true_value_and_a_warning():
    turn = scipy.stats.ortho_group.rvs(300, random_state=0)[:6]
    for count, message in ((100, "100 samples for 300 features"), (None, "singular covariance")):
        real, generated = np.tile(REAL, (3, 1))[:count], np.tile(GENERATED, (3, 1))[:count]
        with pytest.warns(InputWarning, match=message):
            distance = metrics.frechet_distance(real @ turn, generated @ turn)
        assert distance == pytest.approx(by_sqrtm(real, generated), rel=1e-8)
    with pytest.warns(InputWarning, match="biased"):
        assert metrics.frechet_distance(np.zeros((9, 2)), np.ones((9, 2))) == 2


def test_standard_errors_match_the_spread_of_repeated_experiments():
    generator, found = np.random.default_rng(1), []
    for _ in range(200):
        real, generated = (
            generator.normal(size=(300, 5)),
            0.5 + 1.4 * generator.normal(size=(200, 5)),
        )
        gaussians = frechet.Gaussian(real, ""), frechet.Gaussian(generated, "")
        kid = metrics.kernel_distance(real[:200], generated, subsets=1).mean
        found.append(
            [
                *frechet.with_standard_error(*gaussians, real, generated),
                kid,
                standard_error(real[:200], generated),
            ]
        )
    fid, fid_error, kid, kid_error = np.transpose(found)
    assert fid_error.mean() == pytest.approx(fid.std(), rel=0.2)
    assert kid_error.mean() == pytest.approx(kid.std(), rel=0.2)


@pytest.mark.parametrize("subsets", [2, 400])  # Subset by subset, and from one kernel matrix.
def test_kid_is_the_unbiased_mmd_of_its_subsets(subsets):
    generator, values = np.random.RandomState(5), []
    for _ in range(subsets):
        x, y = (rows[generator.choice(len(rows), 10, replace=False)] for rows in (REAL, GENERATED))
        within = [
            (a @ b / 6 + 1) ** 3 for rows in (x, y) for a, b in itertools.permutations(rows, 2)
        ]
        values.append(2 * np.mean(within) - 2 * np.mean((x @ y.T / 6 + 1) ** 3))
    found = metrics.kernel_distance(REAL, GENERATED, subsets=subsets, subset_size=10, seed=5)
    assert found == pytest.approx((np.mean(values), np.std(values)), rel=1e-9)


def test_precision_and_recall_are_the_nearest_neighbour_balls():
    def inside(points, centres):
        radii = np.sort(scipy.spatial.distance.cdist(centres, centres))[:, 3]
        return (scipy.spatial.distance.cdist(points, centres) <= radii).any(axis=1).mean()

    expected = inside(GENERATED, REAL), inside(REAL, GENERATED)
    assert metrics.precision_recall(REAL + 1e7, GENERATED + 1e7) == expected
    assert metrics.precision_recall(REAL, REAL) == (1, 1)
    assert metrics.precision_recall(REAL, REAL[[0] * 50]) == (1, 1 / 200)


def test_the_inception_score_is_the_exponential_of_the_mean_kl():
    chances = scipy.special.softmax(REAL, axis=1)
    scores = metrics.inception_score(chances, splits=1)
    expected = np.exp(scipy.stats.entropy(chances, chances.mean(axis=0)[None], axis=1).mean())
    assert scores.mean == pytest.approx(expected, rel=1e-12)
    assert scores.mean == pytest.approx(np.exp(scores.diversity - scores.quality))
    assert scores.quality == pytest.approx(scipy.stats.entropy(chances, axis=1).mean())


def test_samples_sorted_by_class_with_probabilities_of_zero():
    scores = metrics.inception_score(np.eye(10).repeat(500, axis=0))
    assert 9.8 < scores.mean <= 10
    assert (scores.quality, scores.diversity) == pytest.approx((0, np.log(10)))


def test_the_kernel_density_is_scipys_at_the_best_width():
    def likelihood(rows, width):
        parts = scipy.stats.norm.logpdf(rows[:, None], GENERATED, width).sum(axis=2)
        return np.mean(scipy.special.logsumexp(parts, axis=1)) - np.log(len(GENERATED))

    found = metrics.kernel_density_likelihood(REAL[:100], GENERATED, held_out=REAL[100:])
    assert found.log_likelihood == pytest.approx(likelihood(REAL[:100], found.width), rel=1e-10)
    rivals = [likelihood(REAL[100:], found.width * factor) for factor in (0.97, 1.03)]
    assert likelihood(REAL[100:], found.width) > max(rivals)
    assert np.isfinite(
        metrics.kernel_density_likelihood(REAL, GENERATED, width=1e-4).log_likelihood
    )
    assert metrics.kernel_density_likelihood(REAL, GENERATED).width == pytest.approx(
        found.width, rel=0.2
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.inception_score(np.eye(9)), "9 samples are fewer than the 10 splits"),
        (lambda: metrics.inception_score(REAL), "softmax"),
        (lambda: metrics.frechet_distance(REAL, GENERATED[:1]), "generated set: needs 2"),
        (lambda: metrics.frechet_distance(REAL, GENERATED[:, :5]), "6 features.* 5"),
        (lambda: metrics.kernel_distance(REAL * np.nan, GENERATED), "not finite"),
        (lambda: metrics.kernel_density_likelihood(REAL, REAL), "among the generated"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
