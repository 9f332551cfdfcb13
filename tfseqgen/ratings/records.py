"""The names that `ratings` offers from lower layers. A lazy namespace can load only its own."""

from tfseqgen.data.ratings import Choice, Scored
from tfseqgen.results.agreement import Agreement

__all__ = ["Agreement", "Choice", "Scored"]
