"""What people think of a model's replies: the records, their files, and asking for them."""

from tfseqgen.data.ratings import Choice, Rating, Scored
from tfseqgen.ratings.reading import read_ratings
from tfseqgen.ratings.session import rate
from tfseqgen.ratings.web.server import rate_on_web
from tfseqgen.results.agreement import Agreement

__all__ = ["Agreement", "Choice", "Rating", "Scored", "rate", "rate_on_web", "read_ratings"]
