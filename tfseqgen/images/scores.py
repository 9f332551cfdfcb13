"""Each image metric as a score with its interval."""

import math

import numpy as np
import scipy.stats

from tfseqgen.results import frechet
from tfseqgen.results.classifier_scores import inception_score
from tfseqgen.results.kernel_distance import kernel_distance, standard_error
from tfseqgen.results.precision_recall import precision_recall
from tfseqgen.results.result import Z_95, Score

SPLITS = 10
KID_SUBSETS = 100
NEIGHBOURS = 3


def fid_score(
    real: frechet.Gaussian,
    generated: frechet.Gaussian,
    real_rows: np.ndarray | None,
    generated_rows: np.ndarray | None,
) -> Score:
    if real_rows is None and generated_rows is None:
        return Score(frechet.between(real, generated))
    value, error = frechet.with_standard_error(real, generated, real_rows, generated_rows)
    return Score.around(value, Z_95 * error, (0, math.inf))


def is_score(probabilities: np.ndarray) -> Score:
    scores = inception_score(probabilities, splits=SPLITS)
    margin = scipy.stats.t.ppf(0.975, SPLITS - 1) * scores.std / math.sqrt(SPLITS - 1)
    return Score.around(scores.mean, margin, (1, probabilities.shape[1]))


def sample_scores(real: np.ndarray, generated: np.ndarray, metrics: list[str]) -> dict[str, Score]:
    """The metrics that compare two samples of features pair by pair."""
    scores = {}
    if "kid" in metrics:
        mean, std = kernel_distance(real, generated, subsets=KID_SUBSETS)
        error = math.hypot(standard_error(real, generated), std / math.sqrt(KID_SUBSETS))
        scores["kid"] = Score.around(mean, Z_95 * error)
    if {"precision", "recall"} & set(metrics) and min(len(real), len(generated)) > NEIGHBOURS:
        precision, recall = precision_recall(real, generated, k=NEIGHBOURS)
        shares = {
            "precision": Score.of_share(precision, len(generated)),
            "recall": Score.of_share(recall, len(real)),
        }
        scores.update({name: score for name, score in shares.items() if name in metrics})
    return scores
