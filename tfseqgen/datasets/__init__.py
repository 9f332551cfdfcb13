"""Corpora to try the library on."""

from tfseqgen.datasets.dates import dates
from tfseqgen.datasets.grammar import grammar, is_grammatical
from tfseqgen.datasets.news import news
from tfseqgen.datasets.phrases import phrases
from tfseqgen.datasets.reviews import reviews
from tfseqgen.datasets.small_talk import small_talk
from tfseqgen.datasets.topics import topics

__all__ = [
    "dates",
    "grammar",
    "is_grammatical",
    "news",
    "phrases",
    "reviews",
    "small_talk",
    "topics",
]
