"""Whole evaluations: data in, and out a result with its uncertainty and its controls."""

from tfseqgen.evaluation.images import compare_images, image_statistics
from tfseqgen.evaluation.result import Result, Score
from tfseqgen.evaluation.texts import compare_texts

__all__ = ["Result", "Score", "compare_images", "compare_texts", "image_statistics"]
