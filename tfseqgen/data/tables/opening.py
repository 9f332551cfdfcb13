"""The one way to open a table: it tells what kind a file or an object is."""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from tfseqgen.data.cells import is_frame
from tfseqgen.data.encodings import in_utf8, was_recoded
from tfseqgen.data.lines import Lines
from tfseqgen.data.reading import open_binary, raw_lines, without_line_end
from tfseqgen.data.tables.delimited import DelimitedTable
from tfseqgen.data.tables.json_array import array_pieces
from tfseqgen.data.tables.json_rows import JsonArrayTable, JsonLinesTable, without_cut_line
from tfseqgen.data.tables.table import FrameTable, Headers, RecordTable, Table, TableFile
from tfseqgen.errors import InputError
from tfseqgen.storage import PathLike, is_path

_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_OTHER_WORKBOOK_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
_SUFFIXES = (
    *(".csv", ".tsv", ".parquet", ".tmx"),
    *(*_JSON_SUFFIXES, *_WORKBOOK_SUFFIXES, *_OTHER_WORKBOOK_SUFFIXES),
)
_START_BYTES = 4096


def open_table(table: Any, headers: Headers) -> Table:
    """Open a file, a frame or a list of rows. `headers` tell a CSV's header from a title."""
    if is_path(table):
        return open_table_file(table, headers)
    if is_frame(table):
        return FrameTable(table)
    if isinstance(table, list | tuple) and table and all(isinstance(x, Mapping) for x in table):
        return RecordTable(table)
    raise InputError(f"expected a table's file, a frame or a list of rows, not {table!r:.60}")


def open_table_file(path: PathLike, headers: Headers, *, may_be_cut: bool = False) -> TableFile:
    """Open a table's file. If it `may_be_cut` by a crash, half a last JSON line is left out."""
    # Each library is imported only for its own format, since they load slowly.
    suffix = suffix_of(path)
    if suffix in _OTHER_WORKBOOK_SUFFIXES:
        raise InputError(f"{path}: cannot read a {suffix} workbook; save it as .xlsx or CSV")
    if suffix in _WORKBOOK_SUFFIXES:
        from tfseqgen.data.tables.workbook import WorkbookTable

        return WorkbookTable(path, headers)
    if suffix == ".parquet":
        from tfseqgen.data.tables.parquet import ParquetTable

        return ParquetTable(path)
    if suffix in (".tmx", ".xml"):
        from tfseqgen.data.tables.tmx import TmxTable

        return TmxTable(path)
    with open_binary(path) as stream:
        return read_text_table(stream, os.fspath(path), headers, may_be_cut=may_be_cut)


def read_text_table(
    stream: IO[bytes] | Any, name: str, headers: Headers, *, may_be_cut: bool = False
) -> TableFile:
    """Read CSV, TSV or JSON from a stream, in the encoding in force."""
    recoded = in_utf8(stream, name)
    head = recoded.read(_START_BYTES)
    stream = io.BufferedReader(_Rewound(head, recoded))
    start = head.decode("utf-8-sig", "replace").lstrip()
    is_json = start.startswith("{") or suffix_of(name) in _JSON_SUFFIXES
    if start.startswith("[") and "\0" not in start and (is_json or re.match(r"\[\s*\{", start)):
        return JsonArrayTable(Lines(array_pieces(stream, name)), name)
    if re.match(r"<\?xml|<tmx", start):
        raise InputError(f"{name}: is XML; a translation memory is read from a file named .tmx")
    if is_json and may_be_cut:
        stream = io.BytesIO(without_cut_line(stream.read(), name))
        return JsonLinesTable(Lines(raw_lines(stream, name)), name)
    lines = Lines(raw_lines(stream, name))
    if not any(without_line_end(line).strip() for line in lines):
        raise InputError(f"{name}: the file is empty")
    if is_json:
        return JsonLinesTable(lines, name)
    return DelimitedTable(lines, name, headers, was_recoded=was_recoded(recoded))


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = io.BytesIO(head)
        self._rest: Any = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)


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
