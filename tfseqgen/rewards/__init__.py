"""A reward is any function from `Samples` to one number for each. These are ready to use."""

from tfseqgen.generation.samples import Samples
from tfseqgen.rewards.asking import Ask, Prefer
from tfseqgen.rewards.by_models import Classifier, Fluency, Similarity
from tfseqgen.rewards.json_rewards import JsonExact, JsonF1, JsonValid
from tfseqgen.rewards.length import Length
from tfseqgen.rewards.overlap import Bleu, Chrf, Exact, Rouge
from tfseqgen.rewards.person import Person
from tfseqgen.rewards.weighted_sum import WeightedSum
from tfseqgen.scoring.trl import from_trl

__all__ = [
    "Ask",
    "Bleu",
    "Chrf",
    "Classifier",
    "Exact",
    "Fluency",
    "JsonExact",
    "JsonF1",
    "JsonValid",
    "Length",
    "Person",
    "Prefer",
    "Rouge",
    "Samples",
    "Similarity",
    "WeightedSum",
    "from_trl",
]
