"""Users' text, made fit to show to a person."""

import json
from typing import Any, NamedTuple

import regex

from tfseqgen.data.prompts import Chat

# What can move the cursor, start an escape sequence or reorder a line.
_STEERING = regex.compile(r"[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]")


class Turn(NamedTuple):
    """A part of a prompt, with the label to show it under.

    Attributes:
        kind: "text", "reasoning", "call" for a tool call, or "tools" for their schemas.
    """

    label: str
    text: str
    kind: str = "text"


def harmless(text: str) -> str:
    r"""Return the text with its control characters spelled out.

    >>> print(harmless("\x1b[2Jhi"))
    \x1b[2Jhi
    """
    return _STEERING.sub(lambda match: ascii(match[0])[1:-1], text)


def harmless_lines(text: str) -> list[str]:
    r"""Return the text's lines, with spaces for tabs and other control characters spelled out.

    >>> harmless_lines("if x:\r\n\tbell('\a')")
    ['if x:', "    bell('\\x07')"]
    """
    return [harmless(line.expandtabs(4)) for line in regex.split(r"\r?\n", text)]


def turns_of(prompt: str) -> list[Turn]:
    """Return all that a model is given: a text, or a conversation's tools, messages and calls."""
    if not isinstance(prompt, Chat):
        return [Turn("prompt", prompt)] if prompt else []
    tools = prompt.messages.tools
    turns = [Turn("tools", "\n".join(map(_as_json, tools)), "tools")] if tools else []
    for message in prompt.messages:
        calls = [call.get("function", call) for call in message.get("tool_calls", [])]
        if reasoning := message.get("reasoning_content"):
            turns.append(Turn("reasoning", str(reasoning), "reasoning"))
        if message["content"] or not calls:
            turns.append(Turn(message["role"], message["content"]))
        turns += [Turn("tool call", _as_json(call), "call") for call in calls]
    return turns


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
