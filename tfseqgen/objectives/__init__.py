"""What a `Trainer` optimises."""

from tfseqgen.objectives.adversarial import Adversarial
from tfseqgen.objectives.direct_preference import DirectPreference
from tfseqgen.objectives.maximum_likelihood import MaximumLikelihood
from tfseqgen.objectives.objective import Objective
from tfseqgen.objectives.reinforce import Reinforce

__all__ = ["Adversarial", "DirectPreference", "MaximumLikelihood", "Objective", "Reinforce"]
