"""Keras callbacks."""

from tfseqgen.callbacks.alarms import Alarms, TrainingWarning
from tfseqgen.callbacks.image_scores import ImageScores
from tfseqgen.callbacks.keep_best import KeepBest
from tfseqgen.callbacks.scalar_logs import ScalarLogs
from tfseqgen.callbacks.stop_on_interrupt import StopOnInterrupt
from tfseqgen.engine.checkpoint import Checkpoint

__all__ = [
    "Alarms",
    "Checkpoint",
    "ImageScores",
    "KeepBest",
    "ScalarLogs",
    "StopOnInterrupt",
    "TrainingWarning",
]
