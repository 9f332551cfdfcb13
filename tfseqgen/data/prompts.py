"""A prompt is a text or a list of messages. Inside the library both are strings.

Users give and get lists of messages. `as_prompt` turns one into a `Chat` on its way in, and
`as_given` turns it back on its way out.
"""

import json
import unicodedata
from collections.abc import Sequence
from typing import Any, Self

from tfseqgen.data.cells import plain
from tfseqgen.data.messages import Message, Messages, is_learned, is_messages, read_messages
from tfseqgen.data.messages import shown_content as shown_content
from tfseqgen.errors import InputError

Prompt = str | Sequence[Message]
# No UTF-8 text holds this byte, so no text can pass for a packed conversation.
_PACKED = b"\xff"


class Chat(str):
    """Messages that can go wherever a text does.

    As a string it is their contents, one a line, which is what a model with no chat template reads.
    A preprocessor that has a template renders `messages` in its place.
    """

    messages: Messages

    def __new__(cls, messages: Messages) -> Self:
        chat = super().__new__(cls, "\n".join(map(shown_content, messages)))
        chat.messages = messages
        return chat

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (self.messages,)

    def __eq__(self, other: object) -> bool:
        return pack(self) == pack(other) if isinstance(other, Chat) else str(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


# What a checkpoint is given in place of a prompt, to write or score a plain text.
NO_PROMPT = Chat(Messages())


def as_prompt(value: Any, place: str = "a prompt") -> str:
    """Return a text as it is, and a list of messages as a checked `Chat`."""
    if isinstance(value, str):
        return value
    if not is_messages(value):
        raise InputError(f"{place}: must be a text or a list of messages, not {value!r:.60}")
    return Chat(read_messages(value, place))


def as_given(prompt: Any) -> Prompt:
    """Return a prompt as users know it, and as JSON stores it: a text or a list of messages."""
    return prompt.messages if isinstance(prompt, Chat) else prompt


def as_messages(prompt: Prompt, role: str = "user") -> Messages:
    """Return a prompt's messages. A text is one message, in this `role`."""
    prompt = as_prompt(prompt)
    if isinstance(prompt, Chat):
        return prompt.messages
    return Messages([{"role": role, "content": prompt}])


def as_reply(reply: Prompt, place: str = "a reply") -> str:
    """Return a reply as its text or, if it is more, such as a tool call, as a `Chat`."""
    reply = as_prompt(reply, place)
    if not isinstance(reply, Chat):
        return reply
    first, *others = reply.messages
    if first["role"] != "assistant":
        raise InputError(f"{place}: a reply must begin with the assistant, not the {first['role']}")
    return reply if others or first.keys() - {"role", "content", "weight"} else str(reply)


def reply_positions(messages: Messages) -> list[int]:
    """Return the places of the replies to learn. A greeting that answers nothing is not one."""
    return [index for index, message in enumerate(messages) if index and is_learned(message)]


def under_system(prompt: str, place: str, system: Any = None, tools: Any = None) -> str:
    """Return a prompt under its row's `system` prompt and `tools`, if the row has them.

    Beside a plain text, either column may mean something else: in ratings of translations,
    `system` names the system that was rated. There it counts unless it looks like a name.
    """
    if not isinstance(prompt, Chat):
        system = None if _may_be_a_name(system) else system
        is_list = isinstance(tools, list) or str(tools).lstrip().startswith("[")
        tools = tools if is_list and "{" in str(tools) else None
        if not (prompt and (system or tools)):
            return prompt
    return Chat(read_messages(as_messages(prompt), place, system=system, tools=tools))


def with_input(instruction: str, text: str) -> str:
    """Join Alpaca's `instruction` and `input` into one prompt."""
    return "\n\n".join(part for part in (instruction, text) if part.strip())


def with_history(prompt: str, history: Any, place: str) -> str:
    """Put Alpaca's `history`, a list of pairs of a prompt and its reply, before a prompt."""
    pairs = [plain(pair) for pair in history] if isinstance(history, list | tuple) else []
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise InputError(f"{place}: the history must be pairs of texts, not {history!r:.60}")
    roles = ("user", "assistant")
    earlier = [{"role": x, "content": y} for xs in pairs for x, y in zip(roles, xs, strict=True)]
    return Chat(read_messages([*earlier, *as_messages(prompt)], place)) if earlier else prompt


def transcript(prompt: Prompt) -> str:
    """Spell a prompt for a person to read: a text as it is, and messages after their roles.

    >>> transcript([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}])
    'user: Hi\\nassistant: Hello'
    """
    prompt = as_prompt(prompt)
    if not isinstance(prompt, Chat):
        return prompt
    return "\n".join(f"{x['role']}: {shown_content(x)}" for x in prompt.messages)


def pack(text: str) -> bytes:
    """Return a text's UTF-8, or bytes from which `unpack` makes the same `Chat` again."""
    if not isinstance(text, Chat):
        return text.encode()
    return _PACKED + json.dumps([text.messages, text.messages.tools], ensure_ascii=False).encode()


def unpack(data: bytes | memoryview) -> str:
    if data[:1] != _PACKED:
        return str(data, "utf-8")
    return Chat(Messages(*json.loads(bytes(data[1:]))))


def _may_be_a_name(text: Any) -> bool:
    """Return whether a value is one word, or two like "Online B", with no closing punctuation."""
    if not isinstance(text, str):
        return True
    words = text.split()
    is_phrase = len(words) > 2 or (len(words) == 2 and words[1].isalpha() and words[1].islower())
    is_unspaced = any(unicodedata.east_asian_width(x) == "W" for x in text) and len(text) > 5
    return not (is_phrase or is_unspaced or text.rstrip().endswith(tuple(".!?。！？")))
