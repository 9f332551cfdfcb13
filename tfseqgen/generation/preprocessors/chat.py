"""How a checkpoint with a chat template reads prompts, replies and whole conversations."""

import dataclasses
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfseqgen.data.conversations import Conversations
from tfseqgen.data.id_rows import IdRows
from tfseqgen.data.ids import PADDING_ID
from tfseqgen.data.messages import Messages, shortened
from tfseqgen.data.prompts import Chat, as_messages, reply_positions
from tfseqgen.errors import InputWarning
from tfseqgen.pretrained.ids import RESERVED
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer
from tfseqgen.tokenizers.column import Column


class Pass(NamedTuple):
    """As much of a conversation as goes through the network at once, in our ids.

    Attributes:
        prompt: the messages before its first reply.
        source: their ids.
        target: the rest, to the end of its last reply.
        learned: the target, with padding in place of all but the replies to learn.
    """

    prompt: Chat
    source: list[int]
    target: list[int]
    learned: list[int]


@dataclasses.dataclass(frozen=True)
class ChatReader:
    """Gives the ids of messages, under the model's system prompt where they have none."""

    tokenizer: PretrainedTokenizer
    system_prompt: str | None

    def rendered(self, prompt: str) -> str:
        """Return a conversation as the template spells it, and a text as it is."""
        if isinstance(prompt, Chat) and prompt.messages:
            return self._render(prompt.messages, as_prompt=True)
        return prompt

    def prompt_ids(self, messages: Messages) -> list[int]:
        """Return the ids of a conversation, to the start of the assistant's next turn."""
        return self._ids(self._render(messages, as_prompt=True))

    def prompt_row(self, messages: Messages, limit: int) -> tuple[list[int], int]:
        """Return `prompt_ids` less the oldest turns that do not fit, and their full length."""
        ids = self.prompt_ids(messages)
        if len(ids) <= limit:
            return ids, len(ids)
        kept = self._within(messages, limit)
        under_system = kept.under(self.system_prompt)
        return self.tokenizer.chat_template.cut(self.prompt_ids(kept), under_system, limit), len(
            ids
        )

    def reply_ids(self, messages: Messages, reply: str) -> list[int]:
        """Return the ids that the template writes for a reply, without its end token."""
        history = shortened(messages, lambda rest: False)  # Older turns have no say in these.
        prompt, written = self._reply_text(history, as_messages(reply, "assistant"))
        before, whole = self._ids(prompt), self._ids(prompt + written)
        return whole[len(before) :] if whole[: len(before)] == before else self._ids(written)

    def passes(self, messages: Messages, limit: int) -> Iterator[Pass]:
        """Yield a conversation's replies, in as few passes of up to `limit` tokens as can be.

        It takes several if it is too long, or if the template rewrites earlier turns.
        """
        history = opening = messages.part(0, 0)
        done = 0
        text, length, spans = "", 0, list[tuple[int, int]]()
        for position in reply_positions(messages):
            history, done = history.followed_by(messages[done:position]), position
            reply = messages.part(position, position + 1)
            if self._drops_calls(history, reply):
                continue
            prompt, written = self._reply_text(history, reply)
            longer = prompt + written + self.end_token
            goes_on = prompt.startswith(text)
            length = goes_on * length + len(self._ids(longer[goes_on * len(text) :]))
            if spans and (length > limit or not goes_on):
                yield self._pass(opening, text, spans, limit)
                spans = []
            if length > limit:  # Half of the next pass is left for the replies after this one.
                room = limit // 2 - len(self._ids(written))
                history = self._within(history, room)
                prompt, written = self._reply_text(history, reply)
                longer = prompt + written + self.end_token
                length = len(self._ids(longer))
            text, opening = longer, opening if spans else history
            spans.append((len(prompt), len(text)))
        if spans:
            yield self._pass(opening, text, spans, limit)

    @property
    def writes_calls(self) -> bool:
        """Whether the template has a form for tool calls."""
        return "tool_calls" in (self.tokenizer.template_source or "")

    def warn_of_unwritten_tools(self, examples: Conversations) -> None:
        """Warn if the conversations have tools or calls that the template has no form for."""
        if self.writes_calls:
            return
        rows = [
            row
            for row, messages in enumerate(examples.conversations)
            if messages.tools or any("tool_calls" in message for message in messages)
        ]
        if rows:
            warnings.warn(
                f"this model's chat template writes no tool calls, so it cannot learn those of "
                f"{len(rows)} conversations, first {examples.place(rows[0])}",
                InputWarning,
                stacklevel=2,
            )

    def _drops_calls(self, history: Messages, reply: Messages) -> bool:
        """Return whether a reply is only a tool call, for which the template writes nothing."""
        is_call = any("tool_calls" in message for message in reply)
        return is_call and not self._reply_text(history, reply)[1].strip()

    @property
    def end_token(self) -> str:
        return self.tokenizer.vocabulary[RESERVED + self.tokenizer.id_map.end]

    def _within(self, messages: Messages, limit: int) -> Messages:
        return shortened(messages, lambda rest: len(self.prompt_ids(rest)) <= limit)

    def _render(self, messages: Messages, *, as_prompt: bool) -> str:
        template = self.tokenizer.chat_template
        return template.render(messages.under(self.system_prompt), as_prompt=as_prompt)

    def _ids(self, rendered: str) -> list[int]:
        return self.tokenizer.id_map.ours(
            self.tokenizer.chat_template.encode(rendered).ids
        ).tolist()

    def _reply_text(self, history: Messages, reply: Messages) -> tuple[str, str]:
        """Return the rendered prompt, and what follows it up to the reply's end token."""
        prompt = self._render(history, as_prompt=True)
        whole = self._render(history.followed_by(reply), as_prompt=False)
        written, is_ended, _ = whole.removeprefix(prompt).rpartition(self.end_token)
        if whole.startswith(prompt) and is_ended:
            return prompt, written
        # The template opens or ends a finished turn otherwise than the model does as it writes one.
        text = "\n".join(message["content"] for message in reply)
        return prompt, self.tokenizer.chat_template.as_reply(text)

    def _pass(self, opening: Messages, text: str, spans: list[tuple[int, int]], limit: int) -> Pass:
        encoding = self.tokenizer.chat_template.encode(text)
        ids = self.tokenizer.id_map.ours(encoding.ids)
        is_learned = np.searchsorted(np.ravel(spans), encoding.ends) % 2 == 1
        first = int(is_learned.argmax())
        start = min(max(len(ids) - limit, 0), first - 1)  # Only if one turn alone is too long.
        rest = slice(first, start + limit)
        learned = np.where(is_learned, ids, PADDING_ID)
        return Pass(
            Chat(opening), ids[start:first].tolist(), ids[rest].tolist(), learned[rest].tolist()
        )


@dataclasses.dataclass(frozen=True)
class ChatColumn(Column):
    """A column whose texts may be conversations. A checkpoint knows those as they are rendered."""

    reader: ChatReader

    def contents(self) -> Iterator[bytes]:
        yield from IdRows.contents(self)
        for text in self.texts:
            yield f"{self.reader.rendered(text)}\n".encode()
