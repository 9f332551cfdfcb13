"""Files of ratings: JSON Lines, CSV and TSV."""

import io
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfseqgen.errors import InputError, InputWarning
from tfseqgen.storage import PathLike
from tfseqgen.text.ratings import FIELDS, Rating, as_rating, check_informative
from tfseqgen.text.reading import decode_lines, open_bytes
from tfseqgen.text.tables import table_rows

_JSON_SUFFIXES = {".jsonl", ".json", ".ndjson"}
_TOTALS = {"total", "sum", "mean", "average"}


def read_ratings(path: PathLike) -> list[Rating]:
    """The ratings in a JSON Lines file, or in a CSV or TSV file with a header.

    A rating has `prompt`, `completion` and `score`, or `prompt`, `chosen` and `rejected`. Ratings
    that are all equal are refused.
    """
    with open_bytes(path) as stream:
        data = stream.read()
    suffixes = {suffix.lower() for suffix in Path(path).suffixes[-2:]}
    if suffixes & _JSON_SUFFIXES or data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        records = json_records(without_cut_line(data, path), path)
        ratings = [as_rating(record, place) for place, record in records]
    else:
        lines = list(decode_lines(io.BytesIO(data), str(path)))
        rows = table_rows(lines, list(FIELDS.values()), str(path))
        ratings = [as_rating(cells, f"{path}, line {n}") for n, cells in _rated(rows, path)]
    check_informative(ratings, str(path))
    return ratings


def without_cut_line(data: bytes, path: PathLike) -> bytes:
    """All but a last line that a crash cut short, of which it warns."""
    whole, newline, last = data.rpartition(b"\n")
    text = last.decode("utf-8-sig", errors="replace").strip()
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        is_open = not text.endswith("}") or error.msg.startswith("Unterminated string")
        if text.startswith(("{", "\0")) and is_open and "\r" not in text:
            number = data.count(b"\n") + 1
            message = f"{path}, line {number}: was cut short, as by a crash, and is left out"
            warnings.warn(message, InputWarning, stacklevel=3)
            return whole + newline
    return data


def _rated(rows: Iterator[tuple[int, dict[str, str]]], path: PathLike) -> list[tuple[int, dict]]:
    """In a spreadsheet, a blank score is a skip, and a row of totals is no rating."""
    rated, skipped = [], []
    for number, cells in rows:
        has_blank_score = "score" in cells and not cells["score"].strip()
        has_blank_completion = "completion" in cells and not cells["completion"]
        if has_blank_score and not cells.get("chosen"):
            skipped.append(number)
        elif has_blank_completion and cells.get("prompt", "").lower().strip(" :") in _TOTALS:
            message = f"{path}, line {number}: looks like a row of totals, and is left out"
            warnings.warn(message, InputWarning, stacklevel=3)
        else:
            rated.append((number, cells))
    if skipped:
        message = (
            f"{path}: left out the rows with no score: {len(skipped)}, first line {skipped[0]}"
        )
        warnings.warn(message, InputWarning, stacklevel=3)
    return rated


def json_records(data: bytes, path: PathLike) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(decode_lines(io.BytesIO(data), str(path)), 1):
        if line.strip():
            place = f"{path}, line {number}"
            try:
                yield place, json.loads(line)
            except (ValueError, RecursionError) as error:
                cause = str(error).replace("line 1 ", "")
                raise InputError(
                    f"{place}: is not one JSON object ({cause}); give each rating one whole line"
                ) from error
