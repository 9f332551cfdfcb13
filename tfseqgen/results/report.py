"""A result as one HTML page that needs no other file and runs no script."""

import base64
import dataclasses
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from tfseqgen import storage
from tfseqgen.errors import InputError
from tfseqgen.results.figures import as_svg, label, new_axes
from tfseqgen.results.result import Result
from tfseqgen.results.score import Score

_MEANINGS = {
    "bleu": "0 to 100, higher is better",
    "chrf": "0 to 100, higher is better",
    **dict.fromkeys(["rouge_1", "rouge_2", "rouge_l", "rouge_lsum"], "0 to 100, higher is better"),
    **dict.fromkeys(["pooled_bleu", "accuracy", "precision", "recall"], "0 to 1, higher is better"),
    **dict.fromkeys(["coverage", "mauve", "exact"], "0 to 1, higher is better"),
    **dict.fromkeys(["bertscore", "bertscore_precision", "bertscore_recall"], "higher is better"),
    **dict.fromkeys(["similarity", "source_similarity"], "cosine, higher is more alike"),
    **dict.fromkeys(["fid", "fd_infinity", "kid", "frechet"], "lower is better"),
    "density": "higher is better; real samples get 1",
    "memorisation": "share of near copies of training images",
    "train_distance": "to the nearest training image",
    **dict.fromkeys(["is", "classifier_score"], "higher is better"),
    **dict.fromkeys(["distinct_1", "distinct_2"], "higher is more varied"),
    **dict.fromkeys(["repeated", "empty", "copied"], "share of outputs"),
    "self_bleu": "lower is more varied",
    "perplexity": "lower is more predictable",
    "words": "mean length",
}
_SYSTEM_COLOUR = "#1f5fa8"
_CONTROL_COLOUR = "#7a7a7a"


@dataclasses.dataclass(frozen=True)
class Opening:
    """What a report shows before its scores. All of it is plain text.

    Attributes:
        plots: SVG files, each by what it is a plot of.
    """

    title: str
    warnings: Sequence[str] = ()
    findings: Sequence[str] = ()
    plots: Mapping[str, bytes] = dataclasses.field(default_factory=dict)
    scores_heading: str = ""


def check_report_path(path: storage.PathLike) -> None:
    """Refuse a path that cannot be written, or is no HTML file's and so may be an input's."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html")
    storage.check_writable(path)


def write_report(result: Result, path: storage.PathLike) -> None:
    """Write the scores, a plot of each, and the best and worst samples."""
    write_page(Opening("Evaluation"), result, path)


def write_page(opening: Opening, result: Result, path: storage.PathLike) -> None:
    """Write a report that begins with `opening`."""
    check_report_path(path)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        meaning=_meaning,
        score_parts=_score_parts,
        png_address=_png_address,
        svg_address=lambda svg: _data_address("image/svg+xml", svg),
    )
    plots = {metric: _interval_plot(result, metric) for metric in result.metrics}
    page = templates.get_template("report.html").render(opening=opening, result=result, plots=plots)
    with storage.atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _interval_plot(result: Result, metric: str) -> bytes:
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


def _meaning(metric: str) -> str:
    return _MEANINGS.get(metric.removeprefix("greedy_").removeprefix("sampled_"), "")


def _score_parts(score: Score | None) -> list[str]:
    """Return a score's value, and then its interval and its p-value if it has them."""
    return re.split(r" (?=\[|p)", str(score or ""))


def _png_address(pixels: np.ndarray) -> str:
    Image.fromarray(pixels.squeeze()).save(stream := io.BytesIO(), "PNG")
    return _data_address("image/png", stream.getvalue())


def _data_address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
