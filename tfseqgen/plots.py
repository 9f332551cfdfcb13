"""Figures, and the HTML report."""

from tfseqgen.alignment.plots import plot_alignment
from tfseqgen.results.report import write_report
from tfseqgen.scoring.curves import plot_curves
from tfseqgen.words.plots import plot_senses, plot_words

__all__ = ["plot_alignment", "plot_curves", "plot_senses", "plot_words", "write_report"]
