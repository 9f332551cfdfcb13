"""A metric's scores as points with their intervals."""

import io
import warnings
from typing import Any

from tfseqgen.evaluation import Result

_SYSTEM, _CONTROL = "#1f5fa8", "#7a7a7a"
_LONGEST_LABEL = 36


def interval_plot(result: Result, metric: str) -> bytes:
    """An SVG file."""
    import matplotlib.figure  # Here, since it is slow to import and only reports need it.

    rows = [
        (name, scores[metric], colour)
        for group, colour in ((result.systems, _SYSTEM), (result.controls, _CONTROL))
        for name, scores in group.items()
        if metric in scores
    ]
    # Users' names stay text: no TeX, and the browser draws them with its own fonts.
    settings: Any = {"text.parse_math": False, "svg.fonttype": "none", "font.size": 9}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = matplotlib.figure.Figure((5.2, 0.75 + 0.27 * len(rows)), layout="constrained")
        axes = figure.subplots()
        for place, (_, score, colour) in enumerate(rows):
            if score.low is not None and score.high is not None:
                axes.hlines(place, score.low, score.high, colour, linewidth=2)
            axes.plot(score.value, place, "o", color=colour, markersize=5)
        axes.set_yticks(range(len(rows)), [_label(name) for name, _, _ in rows])
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.set_title(metric, loc="left", fontweight="bold")
        axes.locator_params(axis="x", nbins=5)
        axes.ticklabel_format(axis="x", useOffset=False)
        axes.grid(axis="x", color="#e4e4e4")
        axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(stream := io.BytesIO(), format="svg", metadata={"Date": None})
    return stream.getvalue()


def _label(name: str) -> str:
    name = "".join(character if character.isprintable() else " " for character in name)
    return name if len(name) <= _LONGEST_LABEL else "…" + name[1 - _LONGEST_LABEL :]
