"""One file that `score` reads: lines of text, or a column of a table."""

import dataclasses
import io
import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from tfseqgen.data.encodings import in_utf8
from tfseqgen.data.options import MESSAGE_COLUMNS, REASON_COLUMN
from tfseqgen.data.reading import MAX_LINE_BYTES, decode_lines, open_bytes, read_lines
from tfseqgen.data.tables.opening import has_table_suffix, open_table_file, read_text_table
from tfseqgen.data.tables.table import Table, fold
from tfseqgen.data.tables.turns import holds_conversations, read_prompts, read_replies
from tfseqgen.errors import InputError, SettingError
from tfseqgen.storage import PathLike, is_keras_file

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
REFERENCES = Role(
    "references", ["target", "completion", "reference", *MESSAGE_COLUMNS], "target_column"
)
SOURCES = Role("sources", ["source", "prompt", "instruction", *MESSAGE_COLUMNS], "source_column")
PLAIN_TEXTS = Role("texts", ["text", *REFERENCES.usual])
_ALPACA_REFERENCES = ["output", "response"]


@dataclasses.dataclass(frozen=True)
class TextFile:
    """A file's texts, with the `table` and the `column` that hold them if they are not lines."""

    name: str
    texts: list[str]
    table: Table | None = None
    column: str | None = None

    @classmethod
    def of_column(cls, table: Table, column: str, role: Role | None = None) -> "TextFile":
        """Read a column. Messages are prompts as sources, and their last reply as references."""
        if role is SOURCES:
            texts = read_prompts(table, column)
        elif role in (REFERENCES, PLAIN_TEXTS):
            texts = read_replies(table, column)
        else:
            texts = table.replies(column)
        return cls(table.name, list(texts), table, table.find(column))

    def other_column(self, names: Sequence[str], role: Role | None = None) -> "TextFile | None":
        """Return the first of these columns that the same table has."""
        for name in names:
            if self.table and self.table.has(name) and self.table.find(name) != self.column:
                return TextFile.of_column(self.table, name, role)
        return None

    def own_sources(self) -> "TextFile | None":
        """Return the sources in the same table: in a usual column, or in the same conversations."""
        if self.table is None or self.column is None:
            return None
        if holds_conversations(self.table, self.column):
            return TextFile.of_column(self.table, self.column, SOURCES)
        named = self.table.own_pair[:1] if self.table.own_pair else ()
        return self.other_column([*SOURCES.usual, *named], SOURCES)

    def is_same_file(self, other: "TextFile") -> bool:
        ours, theirs = Path(self.name), Path(other.name)
        return ours.exists() and theirs.exists() and ours.samefile(theirs)


def read_text_file(
    path: PathLike, role: Role, column: str | None = None, *, is_table: bool = False
) -> TextFile:
    """Read a file's lines or, if it `is_table` or has a table's suffix, a column of it."""
    names = role.usual if column is None else [column]
    headers = [[name] for name in names]
    if column is None and role is REFERENCES:
        headers += [["instruction", name] for name in _ALPACA_REFERENCES]
    if is_keras_file(path) or str(path).startswith(("hf://", "builtin://")):
        raise InputError(
            f"{path}: is a model, and score reads texts; write its outputs to a file with "
            "`tfseqgen generate`, and score that"
        )
    if path == STANDARD_INPUT:
        name, data = "standard input", sys.stdin.buffer.read()
        first_line = in_utf8(io.BytesIO(data), name).readline(MAX_LINE_BYTES)
        if not (is_table or _is_from_generate(first_line)):
            if not data:
                raise InputError(f"{name}: is empty")
            return TextFile(name, list(decode_lines(io.BytesIO(data), name)))
        table = read_text_table(io.BytesIO(data), name, headers)
    elif is_table or has_table_suffix(path) or _is_from_generate(_first_line(path)):
        table = open_table_file(path, headers)
    else:
        return TextFile(os.fspath(path), read_lines(path))
    return TextFile.of_column(table, column or _usual_column(table, role), role)


def _usual_column(table: Table, role: Role) -> str:
    usual = [*role.usual]
    if role is OUTPUTS and not table.has(REASON_COLUMN):
        # Beside Alpaca's `output`, which is the reference, `generate` writes under another name.
        suffix = f"_{REASON_COLUMN}"
        answers = [x.removesuffix(suffix) for x in map(fold, table.columns) if x.endswith(suffix)]
        usual = answers if len(answers) == 1 else [] if answers else usual
    elif role is REFERENCES and table.has("instruction"):
        usual += _ALPACA_REFERENCES
    if table.own_pair and role in (SOURCES, REFERENCES):
        usual.append(table.own_pair[role is REFERENCES])
    for name in filter(table.has, usual):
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
    with open_bytes(path) as stream:
        return stream.readline(MAX_LINE_BYTES)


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
