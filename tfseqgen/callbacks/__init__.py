"""Keras callbacks."""

from tfseqgen.callbacks.alarms import Alarms, TrainingWarning
from tfseqgen.callbacks.image_scores import ImageScores
from tfseqgen.callbacks.keep_best import KeepBest
from tfseqgen.callbacks.stop_on_interrupt import StopOnInterrupt

__all__ = ["Alarms", "ImageScores", "KeepBest", "StopOnInterrupt", "TrainingWarning"]
