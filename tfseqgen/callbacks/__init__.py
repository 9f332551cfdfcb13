"""Keras callbacks."""

from tfseqgen.callbacks.image_scores import ImageScores
from tfseqgen.callbacks.keep_best import KeepBest
from tfseqgen.callbacks.stop_on_interrupt import StopOnInterrupt

__all__ = ["ImageScores", "KeepBest", "StopOnInterrupt"]
