"""Metrics and the formulas under them."""

from tfseqgen.metrics.rouge import rouge

__all__ = ["rouge"]
