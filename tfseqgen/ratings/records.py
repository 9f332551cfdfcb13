"""The names that `ratings` offers from lower layers. A lazy namespace can load only its own."""

from tfseqgen.data.ratings import Choice, Rating, Scored
from tfseqgen.results.agreement import Agreement

__all__ = ["Agreement", "Choice", "Rating", "Scored"]
