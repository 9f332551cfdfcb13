"""Files of ratings: JSON Lines, CSV and TSV."""

import dataclasses
import io
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfseqgen.data.ratings import (
    HEADERS,
    SHAPES,
    Rating,
    Scored,
    as_rating,
    check_informative,
    edits_in,
)
from tfseqgen.data.reading import open_bytes, raw_lines, utf8_lines
from tfseqgen.data.tables.delimited import DelimitedTable
from tfseqgen.data.tables.json_lines import parse_line
from tfseqgen.data.tables.opening import JSON_SUFFIXES, suffix_of
from tfseqgen.data.tables.table import fold
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.storage import PathLike

_DECODER = json.JSONDecoder()
_TOTALS = {"total", "sum", "mean", "average"}
Scale = tuple[float, float]


def read_ratings(path: PathLike) -> list[Rating]:
    """Read the ratings in a JSON Lines file, or in a CSV or TSV file with a header.

    A rating has `prompt`, `completion` and `score`, or `prompt`, `chosen` and `rejected`. TRL's
    rows are read too. Ratings that are all equal are refused.
    """
    with open_bytes(path) as stream:
        data = stream.read()
    if suffix_of(path) in JSON_SUFFIXES or data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        records = list(json_records(without_cut_line(data, path), path))
    else:
        rows = _rated(_table_rows(data, str(path)), path)
        records = [(f"{path}, line {number}", cells) for number, cells in rows]
    ratings = _on_one_scale([as_rating(record, place) for place, record in records], records)
    ratings += [edit for place, record in records for edit in edits_in(record, place)]
    check_informative(ratings, str(path))
    return ratings


def _table_rows(data: bytes, name: str) -> Iterator[tuple[int, dict[str, str]]]:
    table = DelimitedTable(list(raw_lines(io.BytesIO(data), name)), name, HEADERS)
    header = next((names for names in HEADERS if all(map(table.has, names))), None)
    if header is None:
        raise InputError(f"{name}: expected the columns {SHAPES}; {table.list_columns()}")
    columns = [*map(fold, table.columns)]
    if twice := [column for column in header if columns.count(column) > 1]:
        raise InputError(f"{name}: has two columns named {twice[0]}")
    for row in table.rows():
        yield row.line, dict(zip(columns, row.cells, strict=False))


def without_cut_line(data: bytes, path: PathLike) -> bytes:
    """Return JSON Lines without a last line that a crash cut short, and warn of it."""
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
    """Return a spreadsheet's rated rows, with a warning for blank scores and rows of totals."""
    rated, skipped = [], []
    for number, cells in rows:
        score = cells.get("score", cells.get("label"))
        has_blank_score = score is not None and not score.strip()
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
    for number, line in enumerate(utf8_lines(io.BytesIO(data), str(path)), 1):
        if line.strip():
            place = f"{path}, line {number}"
            yield place, parse_line(line, place, _DECODER)


def _on_one_scale(ratings: list[Rating], records: Sequence[tuple[str, Any]]) -> list[Rating]:
    """Rescale scores to the first scale that a record names. A score with no scale is unchanged."""
    named: dict[int, Scale] = {}
    for row, (rating, (_, record)) in enumerate(zip(ratings, records, strict=True)):
        if isinstance(rating, Scored) and (scale := _scale_of(record)):
            named[row] = scale
    if len(set(named.values())) < 2:
        return ratings
    low, high = first = next(iter(named.values()))
    moved = {row: scale for row, scale in named.items() if scale != first}
    result: list[Any] = list(ratings)
    for row, (own_low, own_high) in moved.items():
        share = (result[row].score - own_low) / (own_high - own_low)
        result[row] = dataclasses.replace(result[row], score=low + share * (high - low))
    place = records[next(iter(moved))][0]
    message = f"{place}: the scale changes, so {len(moved)} scores are put on {low:g} to {high:g}"
    warnings.warn(message, InputWarning, stacklevel=3)
    return result


def _scale_of(record: Mapping[str, Any]) -> Scale | None:
    """Read a record's scale: `[low, high]` as `rate` writes it, or the top of a scale from 1."""
    scale: Any = next((value for name, value in record.items() if fold(name) == "scale"), None)
    try:
        low, high = map(float, scale if isinstance(scale, list) else [1, scale])
    except (TypeError, ValueError):
        return None  # A field of that name may mean something else, as any other field may.
    return (low, high) if low < high else None
