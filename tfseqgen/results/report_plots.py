"""A report's plots. Each is drawn once for each colour scheme, and is readable on a phone."""

import dataclasses
import io
from collections.abc import Callable
from typing import Any

from tfseqgen.results.figures import label, new_axes
from tfseqgen.results.palettes import PALETTES, Palette
from tfseqgen.results.result import Result

_WIDTH = 3.8  # In inches. At a phone's width, text then keeps its size.
_MOST_BARS = 12


@dataclasses.dataclass(frozen=True)
class Plot:
    """A plot, with what it shows in words.

    Attributes:
        svgs: by the name of the colour scheme.
    """

    title: str
    caption: str
    svgs: dict[str, bytes]

    @classmethod
    def drawn(
        cls, title: str, caption: str, draw: Callable[[Any, Palette], None], height: float
    ) -> "Plot":
        """Return what `draw` puts on Matplotlib's axes. The `height` is in inches."""
        svgs = {}
        for scheme, palette in PALETTES.items():
            with new_axes(_WIDTH, height, _style(palette)) as axes:
                draw(axes, palette)
                axes.figure.savefig(stream := io.BytesIO(), format="svg", metadata={"Date": None})
            svgs[scheme] = stream.getvalue()
        return cls(title, caption, svgs)


def main_metric_plot(result: Result) -> Plot | None:
    """Return a bar for each score that the verdict's row holds, if there are several.

    Bars start at 0, so that a small difference looks small.
    """
    if not result.headline:
        return None
    metric, baselines = next(iter(result.headline.items()))
    words = result.label_of(metric)
    bars = [(name, x[metric], False) for name, x in result.systems.items() if metric in x]
    bars += [(name, result.controls[name][metric], True) for name in baselines]
    if not 2 <= len(bars) <= _MOST_BARS:
        return None

    def draw(axes: Any, palette: Palette) -> None:
        for place, (name, score, is_baseline) in enumerate(bars):
            colour = palette.muted if is_baseline else palette.accent
            axes.barh(place, score.value, height=0.26, color=colour)
            if score.low is not None:  # Under the bar, where it stands out from the page.
                axes.hlines(place + 0.23, score.low, score.high, palette.text, linewidth=1.6)
            text = f"{label(str(name), 40)}: {words.spell(score.value)}"
            axes.text(0, place - 0.22, text, transform=axes.get_yaxis_transform(), in_layout=False)
        axes.set_ylim(len(bars) - 0.55, -0.6)
        axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
        axes.locator_params(axis="x", nbins=5)
        axes.xaxis.set_major_formatter(lambda value, _: words.spell(value))

    caption = "Grey bars are baselines. " if baselines else ""
    if any(score.low is not None for _, score, _ in bars):
        caption += "The line under a bar is its 95% confidence interval."
    return Plot.drawn(words.title, caption.strip(), draw, height=0.4 + 0.5 * len(bars))


def _style(palette: Palette) -> dict[str, Any]:
    return {
        **dict.fromkeys(("figure.facecolor", "axes.facecolor"), palette.page),
        **dict.fromkeys(("text.color", "axes.labelcolor"), palette.text),
        **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), palette.muted),
        "font.size": 9.5,
    }
