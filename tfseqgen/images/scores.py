"""Each image metric as a score with its confidence interval, and the controls."""

import math
import warnings
from collections.abc import Collection

import numpy as np
import scipy.stats

from tfseqgen.errors import InputWarning
from tfseqgen.images.survey import Survey
from tfseqgen.results import frechet
from tfseqgen.results.arrays import check_same_size
from tfseqgen.results.classifier_scores import inception_score
from tfseqgen.results.kernel_distance import kernel_distance, standard_error
from tfseqgen.results.manifolds import Manifolds, usual_metrics
from tfseqgen.results.resampling import FEWEST_ITEMS, Resampler, scores_of, side_by_side
from tfseqgen.results.score import Z_95, Score
from tfseqgen.results.statistics import Statistics

SPLITS = 10
KID_SUBSETS = 100


class Samples:
    """Two samples of features, and the metrics that compare them pair by pair."""

    def __init__(
        self, real: np.ndarray, generated: np.ndarray, metrics: Collection[str], seed: int
    ) -> None:
        check_same_size(real.shape[1], generated.shape[1])
        fewest = min(len(real), len(generated))
        self.scores: dict[str, Score] = {}
        self.uncovered: dict[int, float] = {}  # Real rows, with their distance to any generated.
        if "kid" in metrics:
            mean, std = kernel_distance(real, generated, subsets=KID_SUBSETS)
            error = math.hypot(standard_error(real, generated), std / math.sqrt(KID_SUBSETS))
            self.scores["kid"] = _around(mean, Z_95 * error, fewest)
        if of_balls := usual_metrics(metrics, fewest):
            subsets = side_by_side(
                Resampler(seed=seed).subsets(len(real)),
                Resampler(seed=seed + 1).subsets(len(generated)),
            )
            manifolds = Manifolds(real, generated, of_balls, subsets)
            self.scores |= scores_of(manifolds.estimates())
            if "coverage" in of_balls:
                rows = manifolds.uncovered().tolist()
                self.uncovered = {row: math.sqrt(manifolds.real_gaps[row]) for row in rows}


def whole_set_scores(
    real: Survey, generated: Survey, metrics: Collection[str], notes: list[str], seed: int
) -> dict[str, Score]:
    """Compute whichever of FID, FD-infinity and IS are in `metrics`, and add to `notes`."""
    scores = {}
    if "fid" in metrics and real.statistics and generated.statistics:
        first = frechet.Gaussian(real.statistics, "the real set")
        second = frechet.Gaussian(generated.statistics, "")
        scores["fid"] = fid_score(first, second, real.features, generated.features)
        if caution := frechet.bias_caution(first, second):
            warnings.warn(caution, InputWarning, stacklevel=4)
            notes.append(f"{caution[0].upper()}{caution[1:]}.")
    if "fd_infinity" in metrics and generated.features is not None:
        reference = real.statistics if real.features is None else real.features
        assert reference is not None
        scores["fd_infinity"] = infinity_score(reference, generated.features, seed)
    if "is" in metrics and generated.probabilities is not None:
        scores["is"] = is_score(generated.probabilities)
        if (size := len(generated.probabilities) // SPLITS) < generated.probabilities.shape[1]:
            notes.append(
                f"The Inception Score cannot pass the size of a split, about {size}, and rises "
                "with it: compare it only at equal sample sizes."
            )
    return scores


def fid_score(
    real: frechet.Gaussian,
    generated: frechet.Gaussian,
    real_rows: np.ndarray | None,
    generated_rows: np.ndarray | None,
) -> Score:
    sizes = [len(rows) for rows in (real_rows, generated_rows) if rows is not None]
    if min(sizes, default=0) < FEWEST_ITEMS:
        return Score(frechet.between(real, generated))
    value, error = frechet.with_standard_error(real, generated, real_rows, generated_rows)
    return Score.around(value, Z_95 * error, (0, math.inf))


def infinity_score(real: np.ndarray | Statistics, generated: np.ndarray, seed: int) -> Score:
    value, error = frechet.frechet_infinity(real, generated, seed=seed)
    fewest = len(generated) if isinstance(real, Statistics) else min(len(real), len(generated))
    return _around(value, Z_95 * error, fewest)


def is_score(probabilities: np.ndarray) -> Score:
    scores = inception_score(probabilities, splits=SPLITS)
    margin = scipy.stats.t.ppf(0.975, SPLITS - 1) * scores.std / math.sqrt(SPLITS - 1)
    return _around(scores.mean, margin, len(probabilities), (1, probabilities.shape[1]))


def control_scores(
    real: Survey, generated: Survey, metrics: Collection[str], seed: int
) -> tuple[dict[str, dict[str, Score]], dict[str, int]]:
    """Score real images against real ones, and generated ones at the same sample size.

    Returns the scores and the sample size, both by the baseline's name.
    """
    if real.features is None or len(real.features) < 4:
        return {}, {}
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(real.features))
    size = len(order) // 2
    rivals = {"real": (real.features, order[size:])}
    if generated.features is not None:
        rivals["generated"] = generated.features, rng.permutation(len(generated.features))
        size = min(size, len(generated.features))
    half = real.features[order[:size]]
    reference = frechet.Gaussian(half, "") if "fid" in metrics else None
    controls = {}
    for name, (features, rows) in rivals.items():
        others = features[rows[:size]]
        scores = Samples(half, others, metrics, seed).scores
        if reference is not None:
            scores["fid"] = fid_score(reference, frechet.Gaussian(others, ""), half, others)
        if scores:
            controls[f"{name} against real, {size} each"] = scores
    sizes = dict.fromkeys(controls, size)
    if "is" in metrics and real.probabilities is not None and len(real.probabilities) >= SPLITS:
        rows = rng.permutation(len(real.probabilities))[: generated.count]
        controls[f"{len(rows)} real images"] = {"is": is_score(real.probabilities[rows])}
        sizes[f"{len(rows)} real images"] = len(rows)
    return controls, sizes


def fewest_sampled(*surveys: Survey) -> int:
    """Return the size of the smaller sample. Statistics have none, and count as fixed."""
    sizes = (len(survey.features) for survey in surveys if survey.features is not None)
    return min(sizes, default=FEWEST_ITEMS)


def _around(
    value: float, margin: float, count: int, bounds: tuple[float, float] = (-math.inf, math.inf)
) -> Score:
    return Score(value) if count < FEWEST_ITEMS else Score.around(value, margin, bounds)
