"""Conversations: lists of messages, each with a `role` and a `content`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tfseqgen.data.examples import Examples, Pairs, Prompts
from tfseqgen.data.messages import Message, is_messages, read_messages
from tfseqgen.data.texts import pick


class Conversations(Examples):
    """Conversations, for a pretrained model with a chat template. It learns the assistant's turns.

    In a model's own `fit`, a batch has what one of `Pairs` has. Its target runs from the
    assistant's first turn to its last, and `learned_ids` is that with padding for the turns of
    others. A `Trainer` makes `Pairs` of them, one for each turn of the assistant, or `Prompts`.
    """

    description = "conversations"

    def __init__(self, conversations: Iterable[Sequence[Message]]) -> None:
        self.conversations = [
            read_messages(messages, f"conversation {number}")
            for number, messages in enumerate(conversations, 1)
        ]

    @property
    def inputs(self) -> Sequence[str]:
        return [messages[0]["content"] for messages in self.conversations]

    @property
    def groups(self) -> Sequence[str]:
        return [
            as_plain_text([message for message in messages if message["role"] != "assistant"])
            for messages in self.conversations
        ]

    def turns(self, render: Callable[[Sequence[Message]], str]) -> Pairs | Prompts:
        """Return a pair for each assistant's turn, or prompts if no conversation ends with one.

        Args:
            render: makes a prompt of the messages so far.
        """
        turns: Pairs | Prompts
        if all(messages[-1]["role"] != "assistant" for messages in self.conversations):
            turns = Prompts([render(messages) for messages in self.conversations])
            rows = list(range(len(turns)))
        else:
            prompts, replies, rows = [], [], []
            for row, messages in enumerate(self.conversations):
                for index, message in enumerate(messages):
                    if message["role"] == "assistant":
                        prompts.append(render(messages[:index]))
                        replies.append(message["content"])
                        rows.append(row)
            turns = Pairs(prompts, replies)
        if self.records is not None:
            turns.records = pick(self.records, np.array(rows, int))
        return turns


def as_plain_text(messages: Sequence[Message]) -> str:
    """Join messages into a prompt, one a line, for a model with no chat template."""
    return "\n".join(message["content"] for message in messages)


def holds_conversations(items: Any) -> bool:
    return isinstance(items, list | tuple) and bool(items) and is_messages(items[0])
