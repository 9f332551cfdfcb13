"""Corpora to try the library on: public ones that are fetched, and generated ones."""

from tfseqgen.datasets.dates import dates
from tfseqgen.datasets.grammar import grammar, is_grammatical
from tfseqgen.datasets.news import news
from tfseqgen.datasets.orders import ORDER_SCHEMA, orders
from tfseqgen.datasets.phrases import phrases
from tfseqgen.datasets.public import (
    coco_captions,
    entailments,
    multi30k,
    similarities,
    substitutions,
    viggo_csv,
)
from tfseqgen.datasets.reviews import reviews
from tfseqgen.datasets.small_talk import small_talk
from tfseqgen.datasets.topics import topics

__all__ = [
    "ORDER_SCHEMA",
    "coco_captions",
    "dates",
    "entailments",
    "grammar",
    "is_grammatical",
    "multi30k",
    "news",
    "orders",
    "phrases",
    "reviews",
    "similarities",
    "small_talk",
    "substitutions",
    "topics",
    "viggo_csv",
]
