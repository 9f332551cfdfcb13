"""Figures, and the HTML report."""

from tfseqgen.plots.alignment import plot_alignment
from tfseqgen.plots.curves import plot_curves
from tfseqgen.plots.report import write_report

__all__ = ["plot_alignment", "plot_curves", "write_report"]
