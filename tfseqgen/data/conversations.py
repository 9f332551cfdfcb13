"""Conversations as training data."""

import collections
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from tfseqgen.data.examples import Examples, Pairs, Prompts
from tfseqgen.data.messages import Message, Messages, is_messages, read_messages, shortened
from tfseqgen.data.prompts import Chat, as_reply, reply_positions
from tfseqgen.data.texts import pick
from tfseqgen.errors import InputError

# In characters: more than any model reads. Whole histories would grow as the square of the turns.
_LONGEST_HISTORY = 50_000


class Conversations(Examples):
    """Lists of messages. A model learns the assistant's turns, but for those with a `weight` of 0.

    In the `fit` of a model with a chat template, a batch has what one of `Pairs` has. Its target
    runs from the assistant's first turn to its last, and `learned_ids` is that with padding for the
    turns of others. Any other model, and a `Trainer`, take their `turns`.
    """

    description = "conversations"

    def __init__(self, conversations: Iterable[Sequence[Message]]) -> None:
        self.conversations = [
            read_messages(messages, f"conversation {number}")
            for number, messages in enumerate(conversations, 1)
        ]

    @classmethod
    def of_turns(cls, turns: Examples) -> Self:
        """Return the whole conversations that some `turns` came from."""
        assert turns.origins is not None
        firsts = {id(messages): row for row, messages in reversed(list(enumerate(turns.origins)))}
        kept = turns.select(np.array(sorted(firsts.values()), int))
        whole = cls([])
        whole.conversations = list(kept.origins or [])
        whole.records, whole.places = kept.records, kept.places
        return whole

    @property
    def inputs(self) -> Sequence[str]:
        """The first thing that a user says in each conversation."""
        return [
            next((x for x in messages if x["role"] != "system"), messages[0])["content"]
            for messages in self.conversations
        ]

    @property
    def groups(self) -> Sequence[str]:
        return [group_of(messages) for messages in self.conversations]

    def place(self, row: int) -> str:
        """Return what to call a conversation in a message."""
        return self.places[row] if self.places else f"conversation {row + 1}"

    def turns(self, longest_history: int = _LONGEST_HISTORY) -> Pairs | Prompts:
        """Return a pair for each reply to learn, or prompts if no conversation ends with a reply.

        Args:
            longest_history: in characters. A prompt loses its oldest turns past that.
        """
        turns: Pairs | Prompts
        if all(messages[-1]["role"] != "assistant" for messages in self.conversations):
            turns = Prompts([Chat(messages) for messages in self.conversations])
            rows = np.arange(len(turns))
        else:
            turns, rows = self.replies(longest_history)
        turns.origins = pick(self.conversations, rows)
        turns.records, turns.places = (
            None if values is None else pick(values, rows) for values in (self.records, self.places)
        )
        return turns

    def replies(self, longest_history: int = _LONGEST_HISTORY) -> tuple[Pairs, np.ndarray]:
        """Return a pair for each reply to learn, and the row of its conversation."""
        prompts, replies, rows = [], [], []
        for row, messages in enumerate(self.conversations):
            history, done = messages.part(0, 0), 0
            for position in reply_positions(messages):
                history = shortened(
                    history.followed_by(messages[done:position]),
                    lambda kept: sum(len(x["content"]) for x in kept) <= longest_history,
                )
                done = position
                prompts.append(Chat(history))
                replies.append(as_reply(Chat(messages.part(position, position + 1))))
                rows.append(row)
        if self.conversations and not rows:
            raise InputError(f"{self.place(0)}: has no turn of the assistant to learn")
        return Pairs(prompts, replies), np.array(rows, int)


def group_of(messages: Messages) -> str:
    """Return the key by which a conversation is held out: all that is said to the assistant."""
    return "\n".join(x["content"] for x in messages if x["role"] != "assistant")


def holds_conversations(items: Any) -> bool:
    """Return whether a value is a list of conversations, with no plain text among them."""
    if not (isinstance(items, list | tuple) and items and is_messages(items[0])):
        return False
    return not any(isinstance(item, str) for item in items)


def usual_system_prompt(examples: Examples) -> str | None:
    """Return the system prompt that most of the examples have, if every one of them has one."""
    prompts: Iterable[Any] = getattr(examples, "sources", ())
    if isinstance(examples, Conversations):
        prompts = examples.conversations
    counts: collections.Counter[str] = collections.Counter()
    for prompt in prompts:
        system_prompt = getattr(getattr(prompt, "messages", prompt), "system_prompt", None)
        if system_prompt is None:
            return None
        counts[system_prompt] += 1
    return next((text for text, count in counts.items() if 2 * count > counts.total()), None)
