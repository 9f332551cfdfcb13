"""Whole evaluations: data in, and out a result with its uncertainty and its controls."""

from tfseqgen.evaluation.alignments import compare_alignments
from tfseqgen.evaluation.curves import CurvePoint, Curves, quality_diversity
from tfseqgen.evaluation.images import compare_images, image_statistics
from tfseqgen.evaluation.result import Result, Score
from tfseqgen.evaluation.texts import compare_texts
from tfseqgen.evaluation.tuning import compare_models
from tfseqgen.evaluation.word_files import (
    Substitution,
    WordPair,
    read_substitutions,
    read_word_pairs,
)
from tfseqgen.evaluation.words import (
    generalized_average_precision,
    lexical_entailment,
    lexical_substitution,
    word_similarity,
)

__all__ = [
    "CurvePoint",
    "Curves",
    "Result",
    "Score",
    "Substitution",
    "WordPair",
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
