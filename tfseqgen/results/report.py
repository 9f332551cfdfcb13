"""A result as one HTML page that needs no other file and runs no script."""

import base64
import dataclasses
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from tfseqgen import storage
from tfseqgen.data.display import harmless_lines
from tfseqgen.data.prompts import Chat
from tfseqgen.data.shown_turns import turns_of
from tfseqgen.errors import InputError
from tfseqgen.results.palettes import PALETTES
from tfseqgen.results.report_plots import Plot, main_metric_plot
from tfseqgen.results.result import Result
from tfseqgen.results.score_table import ScoreTable

# A text that is longer than either is folded, after half as much.
_MOST_CHARACTERS = 1000
_MOST_LINES = 16


@dataclasses.dataclass(frozen=True)
class Opening:
    """What a report shows between its verdict and its samples. All of it is plain text."""

    heading: str
    table: ScoreTable
    plot: Plot | None
    warnings: Sequence[str] = ()
    findings: str = ""


def check_report_path(path: storage.PathLike) -> None:
    """Refuse a path that cannot be written, or is no HTML file's and so may be an input's."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html")
    storage.check_writable(path)


def write_report(result: Result, path: storage.PathLike) -> None:
    """Write one HTML page: the verdict, the scores that support it, and telling samples."""
    if not isinstance(result, Result):
        kind = type(result).__name__
        raise InputError(f"write_report takes the result of an evaluation, not a {kind}")
    table = ScoreTable.of(result, result.headline)
    heading = result.title if result.verdict else "Scores"  # With none, the title opens the page.
    write_page(Opening(heading, table, main_metric_plot(result)), result, path)


def write_page(opening: Opening, result: Result, path: storage.PathLike) -> None:
    """Write a report in which `opening` follows the verdict."""
    check_report_path(path)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.tests["conversation"] = lambda text: isinstance(text, Chat)
    templates.filters.update(
        visible=_visible,
        folded=_folded,
        sentence_case=_sentence_case,
        turns=turns_of,
        png_address=_png_address,
        svg_address=lambda svg: _data_address("image/svg+xml", svg),
    )
    page = templates.get_template("report.html").render(
        opening=opening,
        result=result,
        full_table=ScoreTable.of(result) if result.headline else None,
        palettes={scheme: vars(palette) for scheme, palette in PALETTES.items()},
    )
    with storage.atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def _visible(value: Any) -> str:
    """Return a text with its control characters spelled out, but for line breaks."""
    return "\n".join(harmless_lines(str(value)))


def _folded(text: str) -> tuple[str, str]:
    """Return the beginning of a text and, if it is long, the rest."""
    if len(text) <= _MOST_CHARACTERS and text.count("\n") < _MOST_LINES:
        return text, ""
    start = "".join(text[: _MOST_CHARACTERS // 2].splitlines(keepends=True)[: _MOST_LINES // 2])
    start = re.sub(r"(?<=\s)\S{1,30}\Z", "", start)  # Part of a word.
    return start, text[len(start) :]


def _sentence_case(text: str) -> str:
    """Capitalise a first word, unless it is a name such as chrF or my_reward."""
    first = text.partition(" ")[0]
    return text[0].upper() + text[1:] if re.fullmatch(r"[a-z][a-z'\d-]*", first) else text


def _png_address(pixels: np.ndarray) -> str:
    Image.fromarray(pixels.squeeze()).save(stream := io.BytesIO(), "PNG")
    return _data_address("image/png", stream.getvalue())


def _data_address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
