"""From a table's columns to training data."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from tfseqgen.data.cells import plain
from tfseqgen.data.conversations import Conversations
from tfseqgen.data.encodings import Encoding, using_encoding
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Prompts
from tfseqgen.data.lines import Lines
from tfseqgen.data.messages import is_learned
from tfseqgen.data.options import MESSAGE_COLUMNS, USUAL_COLUMNS
from tfseqgen.data.reading import stream_lines
from tfseqgen.data.tables.opening import open_table, refuse_table
from tfseqgen.data.tables.records import table_records
from tfseqgen.data.tables.table import Table, TableFile
from tfseqgen.data.tables.turns import Row, holds_conversations, read_replies, read_rows
from tfseqgen.data.tables.turns import read_prompts as read_prompts
from tfseqgen.errors import InputError, InputWarning, SettingError
from tfseqgen.storage import PathLike


def read_table(
    table: Any,
    *,
    source_column: str | None = None,
    target_column: str | None = None,
    keep_columns: bool = True,
    encoding: Encoding = None,
) -> Examples:
    """Read training data from a table, for `fit`, `recipes.train` and `recipes.tune`.

    Both columns give `Pairs`, a source alone `Prompts`, and a target alone `PlainTexts`. Cells that
    hold lists of messages give `Conversations`, as do prompts beside a `system` or `tools` column.
    With neither name, the columns are `source` and `target`, or TRL's, ShareGPT's or Alpaca's.

    A column under another name than `messages`, `conversations` or `conversation` holds
    conversations only if most of its first 200 cells are lists of messages. In TMX, the first of a
    unit's variants in one language counts.

    >>> pairs = read_table([{"Prompt": "Code?", "Completion": "007"}])
    >>> list(pairs.sources), list(pairs.targets)
    (['Code?'], ['007'])

    Args:
        table: a CSV, TSV, JSON, JSON Lines, Parquet, Excel or TMX file, a pandas frame, a
            `datasets.Dataset` or a list of dictionaries.
        source_column, target_column: names such as "question", "translation.en" for a field of a
            column's objects, or "1" for the first column of a file with no header.
        keep_columns: keep every column on the disk, for a reward to read.
        encoding: such as "cp1252" or "utf-16", for a text file that is not UTF-8.
    """
    with using_encoding(encoding):
        opened, source, target = open_with_columns(table, source_column, target_column)
    if source_column is None and target_column is None:
        _refuse_ratings(opened, source, target)
    names = _named(source, target)
    rows: list[int] | slice = slice(None)
    examples: Examples
    if (sides := _plain_sides(opened, names, has_prompts=source is not None)) is None:
        examples, rows = _conversations(opened, names, needs_replies=target is not None)
    else:
        examples = (PlainTexts if source is None else Prompts if target is None else Pairs)(*sides)
    if keep_columns:
        examples.records = Lines(table_records(opened))[rows]
    return examples


def read_column(table: Any, column: str, *, encoding: Encoding = None) -> Lines:
    """Read the texts of one column of any table that `read_table` takes. A null is a blank text.

    A list of messages is read as a prompt, without the assistant's last turns.
    """
    with using_encoding(encoding):
        return read_prompts(open_table(table, [[column]]), column, context=())


def read_pair_columns(
    table: Any, source_column: str | None = None, target_column: str | None = None
) -> tuple[Lines, Lines]:
    """Read a table's sources and targets as plain texts."""
    opened, source, target = open_with_columns(table, source_column, target_column)
    if source is None or target is None:
        raise _unnamed_columns_error(opened)
    return opened.texts(source)[0], opened.replies(target)


def open_test_set(
    table: Any, source_column: str | None = None, target_column: str | None = None
) -> tuple[Table, str, str]:
    """Open a table, and name its sources and its references. Conversations hold both."""
    opened, source, target = open_with_columns(table, source_column, target_column)
    if source is not None and target is not None:
        return opened, source, target
    (column,) = _named(source, target)
    if not (holds_conversations(opened, column) and any(read_replies(opened, column))):
        raise _unnamed_columns_error(opened)
    return opened, column, column


def column_or_lines(path: PathLike, column: str | None, *, as_prompts: bool = True) -> Lines:
    """Read a table's `column` or, with none named, a plain file's lines.

    Args:
        as_prompts: take messages too, and join the row's system prompt, tools and input.
    """
    if column is not None:
        table = open_table(path, [[column]])
        return read_prompts(table, column) if as_prompts else table.texts(column)[0]
    refuse_table(path, "name its column with --column")
    return stream_lines(path)


def open_with_columns(
    table: Any, source: str | None, target: str | None
) -> tuple[Table, str | None, str | None]:
    """Open a table, and name its source and target columns: those given, or else the usual ones."""
    if given := _named(source, target):
        return open_table(table, [given]), source, target
    opened = open_table(table, [_named(*sides) for sides in USUAL_COLUMNS])
    if opened.own_pair is not None:
        return opened, *opened.own_pair
    for source, target in USUAL_COLUMNS:
        if all(map(opened.has, _named(source, target))):
            return opened, source, target
    if _holds_preferences(opened):
        raise _ratings_error(opened, "preference pairs")
    raise _unnamed_columns_error(opened)


def _unnamed_columns_error(table: Table) -> SettingError:
    advice = "give `source_column` and `target_column`"
    if not isinstance(table, TableFile):
        advice += " to text.read_table"
    return SettingError(f"{table.name}: {advice}; {table.list_columns()}")


def _named(*names: str | None) -> list[str]:
    return [name for name in names if name is not None]


def _holds_preferences(table: Table) -> bool:
    return table.has("chosen") and table.has("rejected")


def _refuse_ratings(table: Table, source: str | None, target: str | None) -> None:
    """Refuse ratings whose usual columns would teach the bad replies, or none of the good ones."""
    if source is None and _holds_preferences(table):
        if target not in MESSAGE_COLUMNS or not any(read_replies(table, target)):
            raise _ratings_error(table, "preference pairs")
    elif target == "completion" or {source, target} & set(MESSAGE_COLUMNS):
        # A data set of conversations often has a score of quality beside them, all of it good.
        for name in filter(table.has, ["label"] if source is None else ["score", "label"]):
            cells = (plain(cell) for _, (cell,) in table.cells([table.find(name)]))
            values = {str(cell).strip().lower() for cell in cells if cell not in (None, "")}
            has_bad = "false" in values or len(values) > 1
            if has_bad and (name == "score" or values <= {"true", "false", "1", "0"}):
                raise _ratings_error(table, f"replies with a {name}, the bad among them")


def _ratings_error(table: Table, what: str) -> SettingError:
    return SettingError(
        f"{table.name}: holds {what}, which are for tune --ratings; to learn one column's texts "
        f"as they are, give `source_column` and `target_column`"
    )


def _plain_sides(table: Table, names: Sequence[str], *, has_prompts: bool) -> list[Lines] | None:
    """Return the texts of each column, or None as soon as a row has messages."""
    found: list[Row] = []

    def texts() -> Iterator[str]:
        for row in read_rows(table, names, None if has_prompts else ()):
            if row.has_messages:
                found.append(row)
                return
            yield from (row.prompt, row.reply)[: len(names)]

    by_row = Lines(texts())
    if not (by_row or found):
        raise InputError(f"{table.name}: has no rows")
    return None if found else [by_row[index :: len(names)] for index in range(len(names))]


def _conversations(
    table: Table, names: Sequence[str], *, needs_replies: bool
) -> tuple[Conversations, list[int]]:
    """Return a table's usable conversations, and the row number of each."""
    kept, places, left_out = {}, [], []
    for number, row in enumerate(read_rows(table, names)):
        messages = row.conversation()
        if any(map(is_learned, messages)) or (messages and not needs_replies):
            kept[number] = messages
            places.append(row.place)
        else:
            left_out.append(row.place)
    if not kept:
        raise InputError(f"{table.name}: no conversation has a turn of the assistant to learn")
    if left_out:
        message = f"left out {len(left_out)} conversations with no turn of the assistant to learn"
        warnings.warn(f"{message}, first {left_out[0]}", InputWarning, stacklevel=3)
    conversations = Conversations(kept.values())
    conversations.places = places
    return conversations, list(kept)
