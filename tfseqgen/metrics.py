"""Keras metrics, and the formulas under them on plain arrays and texts."""

from tfseqgen.images.metrics import (
    FrechetInceptionDistance,
    InceptionScore,
    KernelInceptionDistance,
)
from tfseqgen.results.classifier_scores import inception_score
from tfseqgen.results.frechet import frechet_distance, frechet_infinity
from tfseqgen.results.kernel_density import kernel_density_likelihood
from tfseqgen.results.kernel_distance import kernel_distance
from tfseqgen.results.manifolds import density_coverage, precision_recall
from tfseqgen.results.mauve import mauve
from tfseqgen.results.statistics import Statistics
from tfseqgen.scoring.bert_score import bert_score
from tfseqgen.scoring.ngrams import distinct_n, pooled_bleu, self_bleu
from tfseqgen.scoring.rouge import rouge

__all__ = [
    "FrechetInceptionDistance",
    "InceptionScore",
    "KernelInceptionDistance",
    "Statistics",
    "bert_score",
    "density_coverage",
    "distinct_n",
    "frechet_distance",
    "frechet_infinity",
    "inception_score",
    "kernel_density_likelihood",
    "kernel_distance",
    "mauve",
    "pooled_bleu",
    "precision_recall",
    "rouge",
    "self_bleu",
]
