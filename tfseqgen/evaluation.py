"""Whole evaluations: data in, and out a result with confidence intervals and baselines."""

from tfseqgen.alignment.evaluation import compare_alignments
from tfseqgen.images.evaluation import compare_images, image_statistics
from tfseqgen.results.result import Result
from tfseqgen.results.score import Score
from tfseqgen.scoring.best_of_n import best_of_n
from tfseqgen.scoring.curves import Curves, quality_diversity
from tfseqgen.scoring.models import compare_models
from tfseqgen.scoring.texts import compare_texts
from tfseqgen.words.evaluation import (
    generalized_average_precision,
    lexical_entailment,
    lexical_substitution,
    word_similarity,
)
from tfseqgen.words.files import read_substitutions, read_word_pairs

__all__ = [
    "Curves",
    "Result",
    "Score",
    "best_of_n",
    "compare_alignments",
    "compare_images",
    "compare_models",
    "compare_texts",
    "generalized_average_precision",
    "image_statistics",
    "lexical_entailment",
    "lexical_substitution",
    "quality_diversity",
    "read_substitutions",
    "read_word_pairs",
    "word_similarity",
]
