"""Optimizers."""

from tfseqgen.optimizers.muon import Muon

__all__ = ["Muon"]
