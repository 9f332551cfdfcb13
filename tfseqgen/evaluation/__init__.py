"""Whole evaluations: data in, and out a result with its uncertainty and its controls."""

from tfseqgen.evaluation.alignments import compare_alignments
from tfseqgen.evaluation.curves import CurvePoint, Curves, quality_diversity
from tfseqgen.evaluation.images import compare_images, image_statistics
from tfseqgen.evaluation.result import Result, Score
from tfseqgen.evaluation.texts import compare_texts
from tfseqgen.evaluation.tuning import compare_models

__all__ = [
    "CurvePoint",
    "Curves",
    "Result",
    "Score",
    "compare_alignments",
    "compare_images",
    "compare_models",
    "compare_texts",
    "image_statistics",
    "quality_diversity",
]
