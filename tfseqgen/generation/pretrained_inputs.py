"""How a pretrained generator's texts become ids."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tfseqgen.data.conversations import Conversations, Message
from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID
from tfseqgen.data.rendered_prompt import RenderedPrompt
from tfseqgen.errors import InputError
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer, flatten
from tfseqgen.tokenizers.column import Column, warn_of_cuts

Rows = list[list[int]]
_TEXTS_AT_ONCE = 2048


@dataclasses.dataclass(frozen=True, kw_only=True)
class PretrainedInputs:
    """
    Attributes:
        chat: whether a plain prompt is a user's message, for the chat template.
    """

    source_tokenizer: PretrainedTokenizer
    target_tokenizer: PretrainedTokenizer
    is_decoder_only: bool
    max_source_length: int
    max_length: int
    chat: bool

    def source_rows(self, texts: Sequence[str]) -> tuple[Rows, list[int]]:
        """With their lengths before any cut. A prompt keeps its end, and a source its beginning."""
        tokenizer, rows, lengths = self.source_tokenizer, [], []
        if self.chat:
            texts = [self.as_user_message(text) for text in texts]
        for text, ids in zip(texts, tokenizer.encode(texts), strict=True):
            is_whole = isinstance(text, RenderedPrompt)
            before, after = ([], []) if is_whole else (tokenizer.before, tokenizer.after)
            room = max(self.max_source_length - len(before) - len(after), 1)
            kept = ids[-room:] if self.is_decoder_only else ids[:room]
            rows.append([*before, *kept, *after] or [START_ID])
            lengths.append(len(before) + len(ids) + len(after))
        return rows, lengths

    def sources(self, texts: Sequence[str], name: str) -> Column:
        return _column(name, texts, self.source_rows, self.max_source_length)

    def targets(self, texts: Sequence[str], name: str) -> Column:
        before = [] if self.is_decoder_only else self.target_tokenizer.before

        def rows_of(part: Sequence[str]) -> tuple[Rows, list[int]]:
            rows = [[*before, *ids] for ids in self.target_tokenizer.encode(part)]
            return [[*row, END_ID][: self.max_length] for row in rows], list(map(len, rows))

        return _column(name, texts, rows_of, self.max_length)

    def prompt(self, messages: Sequence[Message]) -> RenderedPrompt:
        return RenderedPrompt(self.source_tokenizer.chat_template.render(messages, as_prompt=True))

    def conversations(self, examples: Conversations) -> dict[str, Column]:
        """All the turns of one go through the network in one pass."""
        tokenizer, limit = self.source_tokenizer, self.max_source_length + self.max_length
        end_token = tokenizer.vocabulary[len(tokenizer.id_map.reserved) + tokenizer.id_map.end]
        prompts, sources, targets, learned, lengths = [], [], [], [], []
        for number, messages in enumerate(examples.conversations, 1):
            segments = tokenizer.chat_template.segments(messages, end_token)
            if not segments:
                raise InputError(f"conversation {number} has no turn of the assistant to learn")
            prompts.append(RenderedPrompt(segments[0][0]))
            (source,), (prompt_length,) = self.source_rows(prompts[-1:])
            target, marked = [], []
            for index, segment in enumerate(segments):
                given, reply = tokenizer.encode(segment)
                if index == 0:
                    given = []  # That is the source.
                target += [*given, *reply, END_ID]
                marked += [*[PADDING_ID] * len(given), *reply, END_ID]
            sources.append(source)
            targets.append(target[: limit - len(source)])
            learned.append(marked[: limit - len(source)])
            lengths.append(prompt_length + len(target))
        warn_of_cuts("conversations", np.array(lengths), limit)
        columns = {"source": sources, "target": targets, "learned": learned}
        return {name: Column(*Column.store([flatten(x)]), prompts) for name, x in columns.items()}

    def as_user_message(self, text: str) -> str:
        if isinstance(text, RenderedPrompt):
            return text
        return self.prompt([{"role": "user", "content": text}])


def _column(
    name: str,
    texts: Sequence[str],
    rows_of: Callable[[Sequence[str]], tuple[Rows, list[int]]],
    limit: int,
) -> Column:
    full_lengths = np.zeros(len(texts), np.int64)

    def parts() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            part = slice(start, start + _TEXTS_AT_ONCE)
            rows, full_lengths[part] = rows_of(list(texts[part]))
            yield flatten(rows)

    column = Column(*Column.store(parts()), texts)
    warn_of_cuts(f"{name}s", full_lengths, limit)
    return column
