"""Ways to choose an output. A sampler sees a step function and an opaque state, never a model."""

from tfseqgen.samplers.beam import Beam
from tfseqgen.samplers.best_of import BestOf
from tfseqgen.samplers.greedy import Greedy
from tfseqgen.samplers.random import Random
from tfseqgen.samplers.sampler import Hypotheses, Sampler

__all__ = ["Beam", "BestOf", "Greedy", "Hypotheses", "Random", "Sampler"]
