"""Corpora to try the library on."""

from tfseqgen.datasets.dates import dates

__all__ = ["dates"]
