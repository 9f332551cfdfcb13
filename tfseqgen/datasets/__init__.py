"""Corpora to try the library on."""

from tfseqgen.datasets.dates import dates
from tfseqgen.datasets.grammar import grammar, is_grammatical

__all__ = ["dates", "grammar", "is_grammatical"]
