"""Messages as OpenAI, TRL and ShareGPT write them, brought to the form that chat templates read.

A CTranslate2 export holds a copy of this file, so it imports only `InputError` from the library.
"""

import bisect
import difflib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tfseqgen.errors import InputError

Message = Mapping[str, Any]

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "claude"), "assistant"),
    **dict.fromkeys(("ai", "bot", "chatbot", "model"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
    "function_call": "function_call",
}
_KEYS = {"from": "role", "value": "content", "reasoning": "reasoning_content"}
_KEYS |= {key: key for key in ("role", "content", "weight", "tool_calls", "reasoning_content")}
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_REASONING_PARTS = ("thinking", "reasoning")
_WEIGHTS = {"0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}


class Messages(list[Message]):
    """A conversation: a list of messages, with any `tools` that its assistant may call."""

    def __init__(self, messages: Iterable[Message] = (), tools: Sequence[Any] | None = None):
        super().__init__(messages)
        self.tools = list(tools) if tools else None

    def part(self, start: int, stop: int | None = None) -> "Messages":
        """Return some of the messages, with the same tools."""
        return Messages(self[start:stop], self.tools)

    def followed_by(self, more: Iterable[Message]) -> "Messages":
        return Messages([*self, *more], self.tools)

    def under(self, system_prompt: str | None) -> "Messages":
        """Return the conversation with this system prompt, unless it has one of its own."""
        if system_prompt is None or self.system_prompt is not None:
            return self
        return Messages([{"role": "system", "content": system_prompt}, *self], self.tools)

    @property
    def system_prompt(self) -> str | None:
        return self[0]["content"] if self and self[0]["role"] == "system" else None


def is_messages(value: Any) -> bool:
    """Return whether a value is meant as a list of messages. `read_messages` checks it."""
    if not (isinstance(value, list | tuple) and value and isinstance(value[0], Mapping)):
        return False
    return any(_KEYS.get(str(key).lower()) in ("role", "content") for key in value[0])


def read_messages(value: Any, place: str, *, system: Any = None, tools: Any = None) -> Messages:
    """Check a list of messages, and give each a standard `role` and a `content` that is a text.

    >>> read_messages([{"from": "human", "value": "Hi"}], "row 1", system="Be brief.")
    [{'role': 'system', 'content': 'Be brief.'}, {'role': 'user', 'content': 'Hi'}]

    Args:
        place: names the conversation in an error.
        system: a system prompt, for a conversation that has none of its own.
        tools: their schemas, as a list or as its JSON.
    """
    if not (isinstance(value, list | tuple) and value):
        raise InputError(f"{place}: expected a list of one or more messages, not {value!r:.60}")
    tools = _read_tools(tools, place) or getattr(value, "tools", None)
    messages = Messages((_read_message(message, place) for message in value), tools)
    if system is not None and not isinstance(system, str):
        raise InputError(f"{place}: a system prompt must be a text, not {system!r:.60}")
    messages = messages.under(system or None)
    try:
        json.dumps([messages, tools], ensure_ascii=False).encode()
    except UnicodeError as error:
        raise InputError(f"{place}: a message holds half of a Unicode surrogate pair") from error
    except (TypeError, RecursionError) as error:
        raise InputError(f"{place}: a message must be plain JSON: {error}") from error
    return messages


def is_learned(message: Message) -> bool:
    """Return whether a message is a reply to learn, and not only context."""
    return message["role"] == "assistant" and message.get("weight", 1) != 0


def shown_content(message: Message) -> str:
    """Return a message's content for a person to read, with any tool calls after it."""
    calls = [call.get("function", call) for call in message.get("tool_calls", [])]
    parts = [message["content"], *(json.dumps(call, ensure_ascii=False) for call in calls)]
    return "\n".join(filter(None, parts))


def shortened(messages: Messages, fits: Callable[[Messages], bool]) -> Messages:
    """Drop a conversation's oldest turns until it `fits`, or only the last one is left.

    A turn runs from a user's message to the next. The system prompt stays.
    """
    roles = [message["role"] for message in messages]
    first = next((index for index, role in enumerate(roles) if role != "system"), len(roles))
    later = (index for index in range(first + 1, len(roles)) if roles[index] == "user")
    starts = [index for index in later if roles[index - 1] != "user"]
    if not starts or fits(messages):
        return messages

    def from_turn(start: int) -> Messages:
        return messages.part(0, first).followed_by(messages[start:])

    return from_turn(starts[bisect.bisect(starts[:-1], False, key=lambda x: fits(from_turn(x)))])


def _read_message(given: Any, place: str) -> Message:
    if not isinstance(given, Mapping):
        raise InputError(f"{place}: a message needs a role and a content, not {given!r:.80}")
    fields: dict[Any, Any] = {
        _KEYS.get(str(key).lower(), key): value for key, value in given.items()
    }
    role = fields.get("role")
    has_content = fields.keys() & {"content", "tool_calls", "function_call"}
    if not (isinstance(role, str) and has_content):
        raise InputError(f"{place}: a message needs a role and a content, not {given!r:.80}")
    # A template writes the role beside its control tokens.
    if not re.fullmatch(r"\w[\w .-]*", role.strip()):
        raise InputError(f"{place}: {role!r:.40} is not the name of a role")
    # Parquet gives every message the keys of all the others, as nulls.
    message = {key: _plain(value) for key, value in fields.items() if value is not None}
    role = _standard_role(role.strip(), place)
    content, reasoning = _read_content(message.get("content"), place)
    if role == "function_call":  # ShareGPT has the call as the content.
        calls = _parse_json(content, place, "a function call")
        role, content = "assistant", ""
        message["tool_calls"] = calls if isinstance(calls, list) else [calls]
    if "function_call" in message:
        message["tool_calls"] = [message.pop("function_call")]
    if reasoning:
        message.setdefault("reasoning_content", reasoning)
    if calls := message.pop("tool_calls", None):
        message["tool_calls"] = _read_calls(calls, place)
    if "weight" in message:
        message["weight"] = _read_weight(message["weight"], place)
    others = {key: value for key, value in message.items() if key not in ("role", "content")}
    return {"role": role, "content": content, **others}


def _standard_role(role: str, place: str) -> str:
    """Return a role's usual name. A template may have roles of its own, which stay as they are."""
    if role.lower() in _ROLES:
        return _ROLES[role.lower()]
    usual = ("system", "user", "assistant")
    for near in difflib.get_close_matches(role.lower(), usual, n=1, cutoff=0.85):
        raise InputError(f"{place}: has the role {role!r:.40}; did you mean {near}?")
    return role


def _read_content(content: Any, place: str) -> tuple[str, str]:
    """Return a content's text, and any reasoning among its parts."""
    if content is None or isinstance(content, str):
        return content or "", ""
    if isinstance(content, int | float):  # An answer such as 42, saved without its quotes.
        return json.dumps(content), ""
    texts: list[str] = []
    thoughts: list[str] = []
    for part in content if isinstance(content, list) else [content]:
        kind = part.get("type", "text") if isinstance(part, Mapping) else "text"
        if kind not in (*_TEXT_PARTS, *_REASONING_PARTS):
            raise InputError(f"{place}: a message holds a part of the type {kind!r:.30}, not text")
        text = part.get("text", part.get(kind)) if isinstance(part, Mapping) else part
        if not isinstance(text, str):
            raise InputError(f"{place}: a message's content must be text, not {part!r:.60}")
        (texts if kind in _TEXT_PARTS else thoughts).append(text)
    return _joined(texts), _joined(thoughts)


def _joined(parts: Sequence[str]) -> str:
    """Join a content's parts, with a line break wherever two words would run together."""
    pieces: list[str] = []
    for part in filter(None, parts):
        if pieces and not (pieces[-1][-1].isspace() or part[0].isspace()):
            pieces.append("\n")
        pieces.append(part)
    return "".join(pieces)


def _read_calls(calls: Any, place: str) -> list[Any]:
    """Return tool calls as Transformers has them: a `function`, whose arguments are an object."""
    if isinstance(calls, str):
        calls = _parse_json(calls, place, "tool_calls")
    if not (isinstance(calls, list) and all(isinstance(call, Mapping) for call in calls)):
        raise InputError(f"{place}: tool_calls must be a list of objects, not {calls!r:.60}")
    read = []
    for call in calls:
        if "name" in call and "function" not in call:
            call = {"type": "function", "function": call}
        function = call.get("function")
        if isinstance(function, Mapping) and isinstance(text := function.get("arguments"), str):
            arguments = _parse_json(text or "{}", place, "a tool call's arguments")
            call = {**call, "function": {**function, "arguments": arguments}}
        read.append(call)
    return read


def _read_tools(tools: Any, place: str) -> list[Any] | None:
    if isinstance(tools, str):
        tools = _parse_json(tools, place, "tools") if tools.strip() else None
    tools = _plain(tools)
    if tools is not None and not isinstance(tools, list):
        raise InputError(f"{place}: tools must be a list of schemas, not {tools!r:.60}")
    return tools


def _read_weight(weight: Any, place: str) -> int:
    if (spelling := str(weight).lower()) not in _WEIGHTS:
        raise InputError(f"{place}: a message's weight must be 0 or 1, not {weight!r:.20}")
    return _WEIGHTS[spelling]


def _parse_json(text: str, place: str, name: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{place}: {name} must be JSON, not {text!r:.60}") from error


def _plain(value: Any) -> Any:
    """Return a value with lists in place of the arrays that pandas makes of them."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return value
