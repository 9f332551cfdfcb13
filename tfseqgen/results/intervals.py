"""A metric's scores as points with their intervals."""

from tfseqgen.results.figures import as_svg, label, new_axes
from tfseqgen.results.result import Result

_SYSTEM_COLOUR = "#1f5fa8"
_CONTROL_COLOUR = "#7a7a7a"


def interval_plot(result: Result, metric: str) -> bytes:
    """Draw every system's and baseline's score on one metric, and return the SVG."""
    rows = []
    for group, colour in ((result.systems, _SYSTEM_COLOUR), (result.controls, _CONTROL_COLOUR)):
        rows += [
            (name, scores[metric], colour) for name, scores in group.items() if metric in scores
        ]
    with new_axes(5.2, 0.75 + 0.27 * len(rows)) as axes:
        for place, (_, score, colour) in enumerate(rows):
            if score.low is not None and score.high is not None:
                axes.hlines(place, score.low, score.high, colour, linewidth=2)
            axes.plot(score.value, place, "o", color=colour, markersize=5)
        axes.set_yticks(range(len(rows)), [label(name) for name, _, _ in rows])
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.set_title(metric, loc="left", fontweight="bold")
        axes.locator_params(axis="x", nbins=5)
        axes.ticklabel_format(axis="x", useOffset=False)
        axes.grid(axis="x", color="#e4e4e4")
        return as_svg(axes)
