from tfseqgen.results.figures import label, new_axes, save_figure
from tfseqgen.scoring.curves import Curves
from tfseqgen.storage import PathLike


def plot_curves(curves: Curves, path: PathLike) -> None:
    """Write a PNG, SVG or PDF of `evaluation.quality_diversity`. Up and to the left is better."""
    with new_axes(5.6, 4.2) as axes:
        lines = []
        for points in curves.points.values():
            places = [(point.self_bleu.value, point.quality.value) for point in points]
            style = "D" if points[0].temperature is None else "o-"
            lines += axes.plot(*zip(*places, strict=True), style, markersize=4)
            colour = lines[-1].get_color()
            for point, place in zip(points, places, strict=True):
                quality = point.quality
                if quality.low is not None:
                    axes.vlines(place[0], quality.low, quality.high, colour, linewidth=1)
                if point.temperature is not None:
                    look = {"textcoords": "offset points", "color": colour, "size": 7}
                    axes.annotate(f"{point.temperature:g}", place, (4, -9), **look)
        axes.set_xlabel(f"Self-BLEU-{curves.order} (less is more diverse)")
        axes.set_ylabel(f"BLEU-{curves.order} against real texts")
        axes.set_title("Quality and diversity, by temperature", loc="left", fontweight="bold")
        axes.grid(color="#e4e4e4")
        axes.legend(lines, [label(str(name)) for name in curves.points], frameon=False)
        save_figure(axes, path)
