"""A table's rows as prompts and replies, each a text or a `Chat`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tfseqgen.data.cells import cell_text, plain
from tfseqgen.data.json_texts import json_cell_text
from tfseqgen.data.json_values import check_nesting
from tfseqgen.data.lines import Lines
from tfseqgen.data.messages import Messages, is_learned, read_messages
from tfseqgen.data.options import MESSAGE_COLUMNS
from tfseqgen.data.prompts import Chat, as_messages, under_system, with_history, with_input
from tfseqgen.data.tables.spelled import parse_cell, spells_messages
from tfseqgen.data.tables.table import Table, fold
from tfseqgen.errors import InputError

# The columns that join a prompt, by what they add. Alpaca and Dolly have the last two.
_CONTEXT = {"system": ("system", "system_prompt"), "tools": ("tools",)}
_INSTRUCTION_CONTEXT = {"input": ("input", "context"), "history": ("history",)}


class Row(NamedTuple):
    """A row's `prompt`, which may be a whole conversation, and any `reply` in a second column."""

    place: str
    prompt: str
    reply: str

    @property
    def has_messages(self) -> bool:
        return isinstance(self.prompt, Chat) or isinstance(self.reply, Chat)

    def conversation(self) -> Messages:
        """Return the prompt's messages and the reply's."""
        first = as_messages(self.prompt) if _is_given(self.prompt) else Messages()
        rest = as_messages(self.reply, "assistant") if _is_given(self.reply) else Messages()
        # Many data sets have a `prompt` beside `messages` that begin with it again.
        asked, repeated = (
            [x["content"].strip() for x in side if x["role"] == "user"] for side in (first, rest)
        )
        is_whole = bool(rest) and rest[0]["role"] != "assistant"
        if is_whole and all(text in repeated for text in asked):
            return read_messages(rest, self.place, system=first.system_prompt, tools=first.tools)
        # Others repeat the last reply in a column of its own.
        return first if rest and first[-len(rest) :] == rest else first.followed_by(rest)


def context_columns(table: Table, column: str) -> dict[str, str]:
    """Return the table's columns that join the prompts in `column`, by what they add."""
    kinds = _CONTEXT | (_INSTRUCTION_CONTEXT if fold(table.find(column)) == "instruction" else {})
    found = {kind: [*filter(table.has, names)] for kind, names in kinds.items()}
    return {kind: table.find(names[0]) for kind, names in found.items() if names}


def read_rows(
    table: Table, names: Sequence[str], context: Collection[str] | None = None
) -> Iterator[Row]:
    """Yield the rows of a column of prompts and, if a second is named, of their replies.

    Args:
        context: which kinds of `context_columns` join the prompts. By default all do.
    """
    columns = [table.find(name) for name in names]
    others = {
        kind: column
        for kind, column in context_columns(table, names[0]).items()
        if column not in columns and (context is None or kind in context)
    }
    spelled = [fold(x) in MESSAGE_COLUMNS or table.spells_messages(x) for x in columns]
    has_json = len(columns) > 1 and _holds_json(table, columns[1])
    for place, cells in table.cells([*columns, *others.values()]):
        prompt, reply = _text_or_chat(cells[0], place, is_spelled=spelled[0]), ""
        if has_json:
            reply = json_cell_text(cells[1], place)
        elif columns[1:]:
            reply = _text_or_chat(cells[1], place, is_spelled=spelled[1])
        if others:
            fields = dict(zip(others, map(plain, cells[len(columns) :]), strict=True))
            prompt = _in_context(prompt, fields, place)
        yield Row(place, prompt, reply)


def read_prompts(table: Table, column: str, context: Collection[str] | None = None) -> Lines:
    """Read a column of prompts: texts, or `Chat`s without the assistant's last turns."""
    return _filled(table, (_parted(row.prompt)[0] for row in read_rows(table, [column], context)))


def read_replies(table: Table, column: str) -> Lines:
    """Read a column of replies: texts, or what the assistant says last in each conversation."""
    if _holds_json(table, table.find(column)):
        return table.replies(column)
    cells = (row.prompt for row in read_rows(table, [column], context=()))
    return _filled(table, (_parted(x)[1] if isinstance(x, Chat) else x for x in cells))


def holds_conversations(table: Table, column: str) -> bool:
    """Return whether a column's cells are messages that hold their own prompts."""
    if _holds_json(table, table.find(column)):
        return False
    cells = (row.prompt for row in read_rows(table, [column], context=()))
    first = next(filter(_is_given, cells), None)
    return isinstance(first, Chat) and first.messages[0]["role"] != "assistant"


def _holds_json(table: Table, column: str) -> bool:
    return fold(column) not in MESSAGE_COLUMNS and table.holds_json(column)


def _filled(table: Table, texts: Iterator[str]) -> Lines:
    if not (lines := Lines(texts)):
        raise InputError(f"{table.name}: has no rows")
    return lines


def _parted(prompt: str) -> tuple[str, str]:
    """Return a conversation without the assistant's last turns, and their text."""
    if not isinstance(prompt, Chat):
        return prompt, ""
    messages, end = prompt.messages, len(prompt.messages)
    while end and messages[end - 1]["role"] == "assistant":
        end -= 1
    replies = [x["content"] for x in messages[end:] if x["content"] and is_learned(x)]
    return Chat(messages.part(0, end)) if end else "", "\n".join(replies)


def _is_given(text: str) -> bool:
    return isinstance(text, Chat) or bool(text.strip())


def _text_or_chat(cell: Any, place: str, *, is_spelled: bool) -> str:
    cell = plain(cell)
    if is_spelled and (spells_messages(cell) or cell == "[]"):
        cell = parse_cell(cell, place)
    if isinstance(cell, Mapping) and any(fold(str(key)) in ("role", "from") for key in cell):
        cell = [cell]  # One message, as ShareGPT's pairs have it.
    if not isinstance(cell, list | tuple) or (cell and not isinstance(cell[0], Mapping)):
        return cell_text(cell, place)
    check_nesting(cell, place)
    # pandas writes a missing content as NaN.
    messages = [{k: plain(v) for k, v in x.items()} if isinstance(x, Mapping) else x for x in cell]
    tools = getattr(cell, "tools", None)
    return Chat(read_messages(messages, place, tools=tools)) if messages else ""


def _in_context(prompt: str, fields: Mapping[str, Any], place: str) -> str:
    """Join a prompt with its row's input, history, system prompt and tools."""
    if not isinstance(prompt, Chat):
        if (text := cell_text(fields.get("input"), place)).strip():
            prompt = with_input(prompt, text)
        history = fields.get("history")
        if isinstance(history, str) and history.startswith("["):
            history = parse_cell(history, place)
        prompt = with_history(prompt, history, place)
    tools = fields.get("tools")
    if isinstance(tools, str) and tools.lstrip().startswith("[") and "{" in tools:
        tools = parse_cell(tools, place)
    check_nesting(tools, place)
    return under_system(prompt, place, fields.get("system"), tools)
