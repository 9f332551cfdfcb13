"""What people think of a model's replies: the records, their files, and asking for them."""

from tfseqgen.ratings.reading import read_ratings
from tfseqgen.ratings.session import rate
from tfseqgen.results.agreement import Agreement
from tfseqgen.text.ratings import Choice, Rating, Scored

__all__ = ["Agreement", "Choice", "Rating", "Scored", "rate", "read_ratings"]
