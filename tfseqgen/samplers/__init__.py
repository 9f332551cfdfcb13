"""Ways to choose an output. A sampler sees a step function and an opaque state, never a model."""

from tfseqgen.samplers.beam import Beam
from tfseqgen.samplers.greedy import Greedy
from tfseqgen.samplers.random import Random
from tfseqgen.samplers.sampler import Hypotheses, Sampler

__all__ = ["Beam", "Greedy", "Hypotheses", "Random", "Sampler"]
