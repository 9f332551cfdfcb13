"""What people think of a model's replies: the records, their files, and asking for them."""

from tfseqgen.ratings.agreement import Agreement
from tfseqgen.ratings.rating import Choice, Rating, Scored
from tfseqgen.ratings.reading import read_ratings
from tfseqgen.ratings.session import rate

__all__ = ["Agreement", "Choice", "Rating", "Scored", "rate", "read_ratings"]
