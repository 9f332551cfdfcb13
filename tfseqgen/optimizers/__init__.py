"""Keras optimizers that are quick on a CPU."""

from tfseqgen.optimizers.fused_adam import FusedAdam
from tfseqgen.optimizers.muon import Muon
from tfseqgen.optimizers.sparse_adam import SparseAdam

__all__ = ["FusedAdam", "Muon", "SparseAdam"]
