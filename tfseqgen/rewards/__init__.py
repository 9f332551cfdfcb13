"""A reward is any function from `Samples` to one number for each. These are ready to use."""

from tfseqgen.generation.samples import Samples
from tfseqgen.rewards.by_models import Classifier, Fluency, Similarity
from tfseqgen.rewards.length import Length
from tfseqgen.rewards.overlap import Bleu, Chrf, Rouge
from tfseqgen.rewards.person import Person
from tfseqgen.rewards.trl import from_trl
from tfseqgen.rewards.weighted_sum import WeightedSum

__all__ = [
    "Bleu",
    "Chrf",
    "Classifier",
    "Fluency",
    "Length",
    "Person",
    "Rouge",
    "Samples",
    "Similarity",
    "WeightedSum",
    "from_trl",
]
