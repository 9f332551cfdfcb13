"""What a `Trainer` optimises."""

from tfseqgen.objectives.maximum_likelihood import MaximumLikelihood
from tfseqgen.objectives.objective import Objective
from tfseqgen.objectives.reinforce import Reinforce

__all__ = ["MaximumLikelihood", "Objective", "Reinforce"]
