"""Figures, and the HTML report."""

from tfseqgen.plots.alignment import plot_alignment
from tfseqgen.plots.curves import plot_curves
from tfseqgen.plots.report import write_report
from tfseqgen.plots.words import plot_words

__all__ = ["plot_alignment", "plot_curves", "plot_words", "write_report"]
