"""Figures, and the HTML report."""

from tfseqgen.plots.report import write_report

__all__ = ["write_report"]
