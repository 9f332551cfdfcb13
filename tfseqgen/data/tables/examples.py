"""From a table's columns to training data."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from tfseqgen.data.cells import cell_text, plain
from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Prompts
from tfseqgen.data.lines import Lines
from tfseqgen.data.messages import Message, read_messages
from tfseqgen.data.options import USUAL_COLUMNS
from tfseqgen.data.reading import stream_lines
from tfseqgen.data.tables.opening import open_table, refuse_table
from tfseqgen.data.tables.records import table_records
from tfseqgen.data.tables.table import Table, TableFile
from tfseqgen.errors import InputError, InputWarning, SettingError
from tfseqgen.storage import PathLike


def read_table(
    table: Any,
    *,
    source_column: str | None = None,
    target_column: str | None = None,
    keep_columns: bool = True,
) -> Examples:
    """Read training data from a table, for `fit`, `recipes.train` and `recipes.tune`.

    Both columns give `Pairs`, a source alone `Prompts`, and a target alone `PlainTexts`. Cells that
    hold lists of messages give `Conversations`. With neither name, the columns are `source` and
    `target`, or TRL's: `prompt` and `completion`, `messages`, `text` or `prompt`.

    >>> pairs = read_table([{"Prompt": "Code?", "Completion": "007"}])
    >>> list(pairs.sources), list(pairs.targets)
    (['Code?'], ['007'])

    Args:
        table: a CSV, TSV, JSON Lines or Parquet file, a pandas frame, a `datasets.Dataset` or a
            list of dictionaries.
        keep_columns: keep every column on the disk, for a reward to read.
    """
    opened, source, target = open_with_columns(table, source_column, target_column)
    names = _named(source, target)
    examples: Examples
    rows: list[int] | slice = slice(None)
    if _holds_messages(opened, names):
        examples, rows = _conversations(opened, names, needs_replies=target is not None)
    elif source is None:
        examples = PlainTexts(*opened.texts(*names))
    else:
        examples = (Prompts if target is None else Pairs)(*opened.texts(*names))
    if keep_columns:
        examples.records = Lines(table_records(opened))[rows]
    return examples


def read_column(table: Any, column: str) -> Lines:
    """Read the texts of one column of any table that `read_table` takes. A null is a blank text."""
    return open_table(table, [[column]]).texts(column)[0]


def read_prompts(table: Table, column: str) -> Lines | list[list[Message]]:
    """Read a column of prompts: texts, or conversations without the assistant's last turns."""
    if not _holds_messages(table, [column]):
        return table.texts(column)[0]
    prompts = []
    for place, (cell,) in table.cells([table.find(column)]):
        messages = _messages(cell, "user", place)
        while messages and messages[-1]["role"] == "assistant":
            messages.pop()
        prompts.append(messages)
    return prompts


def read_pair_columns(
    table: Any, source_column: str | None = None, target_column: str | None = None
) -> tuple[Lines, Lines]:
    opened, source, target = open_pair_columns(table, source_column, target_column)
    sources, targets = opened.texts(source, target)
    return sources, targets


def open_pair_columns(
    table: Any, source_column: str | None = None, target_column: str | None = None
) -> tuple[Table, str, str]:
    """Open a table of pairs, and name its two columns."""
    opened, source, target = open_with_columns(table, source_column, target_column)
    if source is None or target is None:
        raise _unnamed_columns_error(opened)
    return opened, source, target


def column_or_lines(path: PathLike, column: str | None) -> Lines:
    """Read a table's `column` or, with none named, a plain file's lines."""
    if column is not None:
        return read_column(path, column)
    refuse_table(path, "name its column with --column")
    return stream_lines(path)


def open_with_columns(
    table: Any, source: str | None, target: str | None
) -> tuple[Table, str | None, str | None]:
    """Open a table, and name its source and target columns: those given, or else the usual ones."""
    if given := _named(source, target):
        return open_table(table, [given]), source, target
    opened = open_table(table, [_named(*sides) for sides in USUAL_COLUMNS])
    for source, target in USUAL_COLUMNS:
        if all(map(opened.has, _named(source, target))):
            return opened, source, target
    raise _unnamed_columns_error(opened)


def _unnamed_columns_error(table: Table) -> SettingError:
    advice = "give `source_column` and `target_column`"
    if not isinstance(table, TableFile):
        advice += " to text.read_table"
    return SettingError(f"{table.name}: {advice}; {table.list_columns()}")


def _named(*names: str | None) -> list[str]:
    return [name for name in names if name is not None]


def _holds_messages(table: Table, names: Sequence[str]) -> bool:
    rows = table.cells([table.find(name) for name in names])
    first = next((cell for _, cells in rows if (cell := plain(cells[0]))), None)
    return isinstance(first, list | tuple) and isinstance(first[0], Mapping)


def _conversations(
    table: Table, names: Sequence[str], *, needs_replies: bool
) -> tuple[Conversations, list[int]]:
    """Return a table's usable conversations, and the row number of each."""
    kept, left_out = {}, []
    for row, (place, cells) in enumerate(table.cells([table.find(name) for name in names])):
        messages = _messages(cells[0], "user", place)
        for completion in cells[1:]:
            messages += _messages(completion, "assistant", place)
        roles = [message["role"] for message in messages]
        if "assistant" in roles or (roles and not needs_replies):
            kept[row] = messages
        else:
            left_out.append(place)
    if not kept:
        raise InputError(f"{table.name}: no conversation has a turn of the assistant to learn")
    if left_out:
        message = f"left out {len(left_out)} conversations with no turn of the assistant"
        warnings.warn(f"{message}, first {left_out[0]}", InputWarning, stacklevel=3)
    return Conversations(kept.values()), list(kept)


def _messages(cell: Any, role: str, place: str) -> list[Message]:
    """Return a cell as a list of messages. A plain text is one message, in this `role`."""
    cell = plain(cell)
    if not cell:
        return []
    if isinstance(cell, list | tuple):
        return read_messages(cell, place)
    return [{"role": role, "content": cell_text(cell, place)}]
