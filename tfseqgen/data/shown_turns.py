"""A prompt in the parts that a person is shown."""

import json
from typing import Any, NamedTuple

from tfseqgen.data.prompts import Chat


class Turn(NamedTuple):
    """A part of a prompt, with the label to show it under.

    Attributes:
        kind: "text", "reasoning", "call" for a tool call, or "tools" for their schemas.
    """

    label: str
    text: str
    kind: str = "text"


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
