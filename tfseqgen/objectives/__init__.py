"""What a `Trainer` optimises."""

from tfseqgen.objectives.adversarial import Adversarial
from tfseqgen.objectives.back_translation import BackTranslation
from tfseqgen.objectives.denoising import Denoising
from tfseqgen.objectives.direct_preference import DirectPreference
from tfseqgen.objectives.encoder_adversary import EncoderAdversary
from tfseqgen.objectives.maximum_likelihood import MaximumLikelihood
from tfseqgen.objectives.objective import Objective
from tfseqgen.objectives.reconstruction import Reconstruction
from tfseqgen.objectives.reinforce import Reinforce

__all__ = [
    "Adversarial",
    "BackTranslation",
    "Denoising",
    "DirectPreference",
    "EncoderAdversary",
    "MaximumLikelihood",
    "Objective",
    "Reconstruction",
    "Reinforce",
]
