"""Improving a model by a list of objectives."""

from tfseqgen.training.trainer import Trainer

__all__ = ["Trainer"]
