"""Keras metrics, and the formulas under them on plain arrays and texts."""

from tfseqgen.metrics.classifier_scores import inception_score
from tfseqgen.metrics.frechet import frechet_distance
from tfseqgen.metrics.frechet_inception_distance import FrechetInceptionDistance
from tfseqgen.metrics.inception_score_metric import InceptionScore
from tfseqgen.metrics.kernel_density import kernel_density_likelihood
from tfseqgen.metrics.kernel_distance import kernel_distance
from tfseqgen.metrics.kernel_inception_distance import KernelInceptionDistance
from tfseqgen.metrics.ngrams import distinct_n, pooled_bleu, self_bleu
from tfseqgen.metrics.precision_recall import precision_recall
from tfseqgen.metrics.rouge import rouge
from tfseqgen.metrics.statistics import Statistics

__all__ = [
    "FrechetInceptionDistance",
    "InceptionScore",
    "KernelInceptionDistance",
    "Statistics",
    "distinct_n",
    "frechet_distance",
    "inception_score",
    "kernel_density_likelihood",
    "kernel_distance",
    "pooled_bleu",
    "precision_recall",
    "rouge",
    "self_bleu",
]
