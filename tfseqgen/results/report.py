"""A result as one HTML page that needs no other file and runs no script."""

import base64
import io
import re
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image

from tfseqgen import storage
from tfseqgen.errors import InputError
from tfseqgen.results.intervals import interval_plot
from tfseqgen.results.result import Example, Result, Score

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>tfseqgen report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: #fff;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin-top: 2.2rem } h3 { font-size: 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { text-align: left; vertical-align: top; padding: .3rem .7rem;
         border-bottom: 1px solid #ddd }
td[dir], .scores tr:first-child th { overflow-wrap: anywhere }
small { display: block; color: #5c5c5c; font-weight: normal; white-space: nowrap }
.control { background: #f4f4f4 } .wide { overflow-x: auto }
.plot { width: 32rem; max-width: 100%; vertical-align: top }
figure { display: inline-block; margin: 0 .6rem .6rem 0 }
</style>
"""
_MEANINGS = {
    "bleu": "0 to 100, higher is better",
    "chrf": "0 to 100, higher is better",
    **dict.fromkeys(["rouge_1", "rouge_2", "rouge_l", "rouge_lsum"], "0 to 100, higher is better"),
    **dict.fromkeys(["pooled_bleu", "accuracy", "precision", "recall"], "0 to 1, higher is better"),
    **dict.fromkeys(["coverage", "mauve"], "0 to 1, higher is better"),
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


def check_report_path(path: storage.PathLike) -> None:
    # Which also keeps a slip of the hand from replacing an input.
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html")
    storage.check_writable(path)


def write_report(result: Result, path: storage.PathLike) -> None:
    """Write the scores, a plot of each, and the best and worst samples."""
    write_page("Evaluation", [], result, path)


def write_page(title: str, opening: list[str], result: Result, path: storage.PathLike) -> None:
    """`opening` is HTML to put before the scores."""
    check_report_path(path)
    parts = [_HEAD, f"<h1>{escape(title)}</h1>", *opening, _score_table(result)]
    of_controls = " Baselines are grey." if result.controls else ""
    parts.append(
        f"<p>Under a score is its 95% confidence interval, if it has one.{of_controls}</p>"
    )
    facts = [f"{name.replace('_', ' ')}: {value}" for name, value in result.settings.items()]
    parts += ["<ul>", *(f"<li>{escape(line)}</li>" for line in result.notes + facts), "</ul>"]
    parts.append("<h2>Plots</h2>")
    parts += [plot_tag(interval_plot(result, metric), metric) for metric in result.metrics]
    if result.examples:
        parts.append("<h2>Samples</h2>")
    for heading, examples in result.examples.items():
        parts += [f"<h3>{escape(heading)}</h3>", _examples(examples)]
    with storage.atomic_path(path) as draft:
        draft.write_text("\n".join(parts), encoding="utf-8", errors="replace")


def plot_tag(svg: bytes, subject: str) -> str:
    source = _data_address("image/svg+xml", svg)
    return f'<img class="plot" alt="A plot of {escape(subject)}" src="{source}">'


def _score_table(result: Result) -> str:
    columns = [("", *item) for item in result.systems.items()]
    columns += [(' class="control"', *item) for item in result.controls.items()]
    rows = ["<th></th>" + "".join(f"<th{style}>{escape(name)}</th>" for style, name, _ in columns)]
    for metric in result.metrics:
        cells = (f"<td{style}>{_score(scores.get(metric))}</td>" for style, _, scores in columns)
        meaning = _MEANINGS.get(metric.removeprefix("greedy_").removeprefix("sampled_"), "")
        rows.append(f"<th>{escape(metric)}<small>{meaning}</small></th>" + "".join(cells))
    return f'<div class="scores">{_table(rows)}</div>'


def _score(score: Score | None) -> str:
    value, *details = re.split(r" (?=\[|p)", str(score or ""))
    return value + "".join(f"<small>{escape(detail)}</small>" for detail in details)


def _examples(examples: list[Example]) -> str:
    if examples[0].image is not None:
        return "".join(map(_figure, examples))
    rows = ["".join(f"<th>{escape(name)}</th>" for name in ("score", *examples[0].texts))]
    for example in examples:
        cells = (f'<td dir="auto">{escape(text)}</td>' for text in example.texts.values())
        rows.append(f"<td>{example.score:.4g}</td>" + "".join(cells))
    return _table(rows)


def _figure(example: Example) -> str:
    pictures = {"A sample": example.image, "Its nearest training image": example.beside}
    images = "".join(
        _image(pixels, name) for name, pixels in pictures.items() if pixels is not None
    )
    return f"<figure>{images}<figcaption><small>{example.score:.4g}</small></figcaption></figure>"


def _image(pixels: np.ndarray, description: str) -> str:
    Image.fromarray(pixels.squeeze()).save(stream := io.BytesIO(), "PNG")
    return f'<img alt="{description}" src="{_data_address("image/png", stream.getvalue())}">'


def _table(rows: list[str]) -> str:
    return (
        '<div class="wide"><table>'
        + "\n".join(f"<tr>{row}</tr>" for row in rows)
        + "</table></div>"
    )


def _data_address(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"
