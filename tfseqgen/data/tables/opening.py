"""Telling what kind of table a file or an object is."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from tfseqgen.data.cells import is_frame
from tfseqgen.data.lines import Lines
from tfseqgen.data.reading import open_bytes, raw_lines, without_line_end
from tfseqgen.data.tables.delimited import DelimitedTable
from tfseqgen.data.tables.json_lines import JsonLinesTable
from tfseqgen.data.tables.table import FrameTable, Headers, RecordTable, Table, TableFile
from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike, is_path

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers")
_SUFFIXES = (".csv", ".tsv", ".parquet", *JSON_SUFFIXES, *_WORKBOOK_SUFFIXES)


def open_table(table: Any, headers: Headers) -> Table:
    """Open a file, a frame or a list of rows. `headers` tell a CSV's header from a title."""
    if is_path(table):
        return open_table_file(table, headers)
    if is_frame(table):
        return FrameTable(table)
    if isinstance(table, list | tuple) and table and all(isinstance(x, Mapping) for x in table):
        return RecordTable(table)
    raise InputError(f"expected a table's file, a frame or a list of rows, not {table!r:.60}")


def open_table_file(path: PathLike, headers: Headers) -> TableFile:
    if suffix_of(path) in _WORKBOOK_SUFFIXES:
        raise InputError(f"{path}: is a workbook; save its sheet as CSV in UTF-8")
    if suffix_of(path) == ".parquet":
        from tfseqgen.data.tables.parquet import ParquetTable  # Here, since Arrow loads slowly.

        return ParquetTable(path)
    with open_bytes(path) as stream:
        return read_text_table(stream, os.fspath(path), headers)


def read_text_table(stream: IO[bytes] | Any, name: str, headers: Headers) -> TableFile:
    lines = Lines(raw_lines(stream, name))
    starts = (without_line_end(line).strip()[:1] for line in lines)
    first = next(filter(None, starts), None)
    if first is None:
        raise InputError(f"{name}: the file is empty")
    if first == "{" or suffix_of(name) in JSON_SUFFIXES:
        return JsonLinesTable(lines, name)
    return DelimitedTable(lines, name, headers)


def suffix_of(path: PathLike) -> str:
    """Return a file's suffix in lower case, ignoring a final `.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def has_table_suffix(path: PathLike) -> bool:
    return suffix_of(path) in _SUFFIXES


def refuse_table(path: PathLike, advice: str) -> None:
    """Refuse a file with a table's suffix that is about to be read as lines of prose."""
    if has_table_suffix(path):
        raise InputError(
            f"{path}: looks like a table, so {advice}; if each whole line is a text, name it .txt"
        )
