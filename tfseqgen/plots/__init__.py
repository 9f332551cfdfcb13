"""Figures, and the HTML report."""

from tfseqgen.plots.curves import plot_curves
from tfseqgen.plots.report import write_report

__all__ = ["plot_curves", "write_report"]
