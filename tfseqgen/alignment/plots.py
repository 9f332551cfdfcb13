from tfseqgen.alignment.files import GoldLinks
from tfseqgen.alignment.links import Alignment, linked_words
from tfseqgen.errors import InputError
from tfseqgen.results.figures import label, new_axes, save_figure
from tfseqgen.storage import PathLike

MOST_WORDS = 150
_INCHES_A_WORD = 0.22


def plot_alignment(
    alignment: Alignment, source: str, target: str, path: PathLike, *, gold: GoldLinks | None = None
) -> None:
    """Write a heat map of one pair's confidences, as a PNG, SVG or PDF.

    A dot marks each link. Gold links are framed: the sure ones solid, the possible ones dotted.
    """
    rows, columns = check_drawable(source, target)
    if alignment.posterior.shape != (len(rows), len(columns)):
        raise InputError(
            f"the alignment is of {alignment.posterior.shape} words, "
            f"and the texts have {(len(rows), len(columns))}"
        )
    with new_axes(2.2 + _INCHES_A_WORD * len(columns), 1.4 + _INCHES_A_WORD * len(rows)) as axes:
        image = axes.imshow(alignment.posterior, cmap="Blues", vmin=0, vmax=1)
        axes.figure.colorbar(image, label="confidence", shrink=0.7)
        links = sorted(alignment.links)
        axes.scatter([j for _, j in links], [i for i, _ in links], 12, "white", edgecolors="black")
        if gold is not None:
            for i, j in gold.possible:
                style = "-" if (i, j) in gold.sure else ":"
                xs = [j - 0.5, j + 0.5, j + 0.5, j - 0.5]
                ys = [i - 0.5, i - 0.5, i + 0.5, i + 0.5]
                axes.fill(xs, ys, fill=False, edgecolor="darkorange", linestyle=style)
        axes.set_yticks(range(len(rows)), [*map(label, rows)])
        axes.set_xticks(range(len(columns)), [*map(label, columns)], rotation=90)
        axes.xaxis.tick_top()
        axes.spines[:].set_visible(True)
        save_figure(axes, path)


def check_drawable(source: str, target: str) -> tuple[list[str], list[str]]:
    rows, columns = linked_words(source), linked_words(target)
    if not all(1 <= len(words) <= MOST_WORDS for words in (rows, columns)):
        counts = f"{len(rows)} and {len(columns)}"
        raise InputError(f"a heat map takes from 1 to {MOST_WORDS} words a side, not {counts}")
    return rows, columns
