"""One file that `score` reads: lines of text, or a column of a table."""

import dataclasses
import io
import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from tfseqgen.data.reading import decode_lines, read_lines
from tfseqgen.data.tables.opening import has_table_suffix, open_table_file, read_text_table
from tfseqgen.data.tables.table import Table
from tfseqgen.errors import InputError, SettingError
from tfseqgen.storage import PathLike

STANDARD_INPUT = "-"


@dataclasses.dataclass(frozen=True)
class Role:
    """What a file's texts are for.

    Attributes:
        usual: the names of a table's column of them, in the order in which they are tried.
        setting: the one that names another column, if there is one.
    """

    name: str
    usual: Sequence[str]
    setting: str | None = None


OUTPUTS = Role("outputs", ["output"], "column")
REFERENCES = Role("references", ["target", "completion", "reference"], "target_column")
SOURCES = Role("sources", ["source", "prompt"], "source_column")
PLAIN_TEXTS = Role("texts", ["text", *REFERENCES.usual])


@dataclasses.dataclass(frozen=True)
class TextFile:
    """A file's texts, with the `table` and the `column` that hold them if they are not lines."""

    name: str
    texts: list[str]
    table: Table | None = None
    column: str | None = None

    @classmethod
    def of_column(cls, table: Table, column: str) -> "TextFile":
        return cls(table.name, list(table.texts(column)[0]), table, table.find(column))

    def other_column(self, names: Sequence[str]) -> "TextFile | None":
        """Return the first of these columns that the same table has."""
        for name in names:
            if self.table and self.table.has(name) and self.table.find(name) != self.column:
                return TextFile.of_column(self.table, name)
        return None

    def is_same_file(self, other: "TextFile") -> bool:
        ours, theirs = Path(self.name), Path(other.name)
        return ours.exists() and theirs.exists() and ours.samefile(theirs)


def read_text_file(
    path: PathLike, role: Role, column: str | None = None, *, is_table: bool = False
) -> TextFile:
    """Read a file's lines or, if it `is_table` or has a table's suffix, a column of it."""
    names = role.usual if column is None else [column]
    headers = [[name] for name in names]
    if path == STANDARD_INPUT:
        name, data = "standard input", sys.stdin.buffer.read()
        if not (is_table or _is_from_generate(data)):
            if not data:
                raise InputError(f"{name}: is empty")
            return TextFile(name, list(decode_lines(io.BytesIO(data), name)))
        table = read_text_table(io.BytesIO(data), name, headers)
    elif is_table or has_table_suffix(path) or _is_from_generate(_first_line(path)):
        table = open_table_file(path, headers)
    else:
        return TextFile(os.fspath(path), read_lines(path))
    return TextFile.of_column(table, column or _usual_column(table, role))


def _usual_column(table: Table, role: Role) -> str:
    for name in role.usual:
        if table.has(name):
            return name
    # Beside other columns, `text` may as well be the source. `generate --json` writes `log_prob`.
    if table.has("text") and (len(table.columns) == 1 or table.has("log_prob")):
        return "text"
    advice = f"give `{role.setting}`" if role.setting else f"name it {role.usual[0]}"
    raise SettingError(
        f"{table.name}: which column holds the {role.name}? {advice}, as {table.list_columns()}; "
        "if each whole line is a text, name the file .txt"
    )


def _first_line(path: PathLike) -> bytes:
    if not (Path(path).is_file() and os.access(path, os.R_OK)):  # A pipe can be read only once.
        return b""
    with Path(path).open("rb") as stream:
        return stream.readline()


def _is_from_generate(data: bytes) -> bool:
    """Return whether data with no suffix to go by begin a table that `generate` wrote."""
    line = data.partition(b"\n")[0].decode("utf-8-sig", "replace")
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return {"output", "finish_reason"} <= set(
            re.split(r'["\s]*[,;|\t]["\s]*', line.strip('"\r'))
        )
    return isinstance(row, dict) and ("finish_reason" in row or {"text", "log_prob"} <= row.keys())
