"""Files of ratings, in any format that a table may have."""

import contextlib
import dataclasses
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfseqgen.data.cells import plain
from tfseqgen.data.encodings import Encoding, using_encoding
from tfseqgen.data.json_values import parse_line
from tfseqgen.data.ratings import (
    HEADERS,
    PROMPT_FIELDS,
    SHAPES,
    Rating,
    Scored,
    as_rating,
    check_informative,
    edits_in,
)
from tfseqgen.data.reading import utf8_lines
from tfseqgen.data.tables.delimited import DelimitedTable
from tfseqgen.data.tables.json_rows import JsonLinesTable
from tfseqgen.data.tables.json_rows import without_cut_line as without_cut_line
from tfseqgen.data.tables.opening import open_table_file
from tfseqgen.data.tables.spelled import parse_cell, spells_messages
from tfseqgen.data.tables.table import Table, fold
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.migrations.studies import edits_left_in_study
from tfseqgen.storage import PathLike

_TOTALS = {"total", "sum", "mean", "average"}
_TEXT_FIELDS = (*PROMPT_FIELDS, "completion", "chosen", "rejected")
Scale = tuple[float, float]
Records = list[tuple[str, Mapping[str, Any]]]


def read_ratings(path: PathLike, *, encoding: Encoding = None) -> list[Rating]:
    """Read the ratings in a JSON Lines, JSON, CSV, TSV, Parquet or Excel file.

    A rating has `prompt`, `completion` and `score`, or `prompt`, `chosen` and `rejected`. TRL's
    rows are read too. Ratings that are all equal are refused.

    Args:
        encoding: such as "cp1252" or "utf-16", for a text file that is not UTF-8.
    """
    with using_encoding(encoding):
        table = open_table_file(path, HEADERS, may_be_cut=True)
    if isinstance(table, DelimitedTable):
        table.allows_short_rows = True  # A comment, say, is typed only where there is one.
    records = [*table.records()] if isinstance(table, JsonLinesTable) else _rated(table)
    records = _with_messages(records, table)
    records += edits_left_in_study(path, [record for _, record in records])
    ratings = _on_one_scale([as_rating(record, place) for place, record in records], records)
    ratings += [edit for place, record in records for edit in edits_in(record, place)]
    check_informative(ratings, str(path))
    return ratings


def json_records(data: bytes, path: PathLike) -> Iterator[tuple[str, Any]]:
    """Yield the place and the value of each line of a log, which is always UTF-8."""
    for number, line in enumerate(utf8_lines(io.BytesIO(data), str(path)), 1):
        if line.strip():
            place = f"{path}, line {number}"
            yield place, parse_line(line, place)


def _rated(table: Table) -> Records:
    """Return a table's rated rows, with a warning for blank scores and rows of totals."""
    rated: Records = []
    skipped = []
    for place, cells in _rows(table):
        is_scored = "score" in cells or "label" in cells or cells.get("chosen")
        first = next(filter(None, cells.values()), "")
        labels = {str(cell).lower().strip(" :") for cell in (first, cells.get("prompt"))}
        if not is_scored and (table.has("score") or table.has("label")):
            skipped.append(place.removeprefix(f"{table.name}, "))
        elif cells.get("completion") == "" and labels & _TOTALS:
            message = f"{place}: looks like a row of totals, and is left out"
            warnings.warn(message, InputWarning, stacklevel=3)
        else:
            rated.append((place, cells))
    if skipped:
        message = f"left out the rows with no score: {len(skipped)}, first {skipped[0]}"
        warnings.warn(f"{table.name}: {message}", InputWarning, stacklevel=3)
    return rated


def _rows(table: Table) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each row by its columns' names. A blank cell is left out, unless it is a text."""
    header = next((names for names in HEADERS if all(map(table.has, names))), None)
    if header is None:
        raise InputError(f"{table.name}: expected the columns {SHAPES}; {table.list_columns()}")
    columns = [column for column in dict.fromkeys(table.columns) if column.strip()]
    if twice := [name for name in header if [*map(fold, table.columns)].count(name) > 1]:
        raise InputError(f"{table.name}: has two columns named {twice[0]}")
    names = [*map(fold, columns)]
    for place, cells in table.cells(columns):
        row = {
            name: cell
            for name, cell in zip(names, map(plain, cells), strict=True)
            if cell is not None and (name in _TEXT_FIELDS or str(cell).strip())
        }
        for name in ("tools", "scale", "history"):
            if str(row.get(name)).startswith("[") and isinstance(row[name], str):
                with contextlib.suppress(InputError):  # The column may mean something else.
                    row[name] = parse_cell(row[name], place)
        yield place, row


def _with_messages(records: Records, table: Table) -> Records:
    """Parse the columns that spell out messages. In a log that `rate` wrote, a text is a text."""
    if isinstance(table, JsonLinesTable) and table.has("format_version"):
        return records
    spelled = {
        fold(x) for x in table.columns if fold(x) in _TEXT_FIELDS and table.spells_messages(x)
    }

    def parsed(record: Mapping[str, Any], place: str) -> Mapping[str, Any]:
        names = [x for x in record if fold(x) in spelled and spells_messages(record[x])]
        return {**record, **{name: parse_cell(record[name], place) for name in names}}

    return [(place, parsed(record, place)) for place, record in records] if spelled else records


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
