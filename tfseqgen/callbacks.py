"""Keras callbacks."""

from tfseqgen.engine.checkpoints.checkpoint import Checkpoint
from tfseqgen.engine.keep_best import KeepBest
from tfseqgen.engine.scalar_logs import ScalarLogs
from tfseqgen.engine.stop_on_interrupt import StopOnInterrupt
from tfseqgen.images.callback import ImageScores
from tfseqgen.objectives.alarms import Alarms, TrainingWarning
from tfseqgen.scoring.validation import GeneratedScores

__all__ = [
    "Alarms",
    "Checkpoint",
    "GeneratedScores",
    "ImageScores",
    "KeepBest",
    "ScalarLogs",
    "StopOnInterrupt",
    "TrainingWarning",
]
