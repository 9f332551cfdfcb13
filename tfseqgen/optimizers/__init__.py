"""Keras optimizers that are quick on a CPU."""

from tfseqgen.optimizers.muon import Muon
from tfseqgen.optimizers.sparse_adam import SparseAdam

__all__ = ["Muon", "SparseAdam"]
