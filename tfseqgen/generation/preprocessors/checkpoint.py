"""How a pretrained generator's texts become ids. Its tokenizer runs in Python."""

import dataclasses
import itertools
import json
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Columns
from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Preferences, Prompts
from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID
from tfseqgen.data.messages import Messages, shortened
from tfseqgen.data.prompts import NO_PROMPT, Chat, as_messages, reply_positions
from tfseqgen.data.texts import holds_chats, in_parts
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.preprocessors.chat import ChatColumn, ChatReader, Pass
from tfseqgen.generation.preprocessors.domain_labels import DomainLabels
from tfseqgen.generation.preprocessors.preprocessor import Feed, Inputs, Preprocessor, only_end
from tfseqgen.pretrained.generation_rules import generation_rules
from tfseqgen.pretrained.ids import RESERVED
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer, flatten
from tfseqgen.pretrained.tokenizer_growth import (
    Tokenizers,
    ends_with,
    grown_tokenizers,
    unwritable_part,
    with_separator,
)
from tfseqgen.samplers.rules import Rules
from tfseqgen.tokenizers.column import Column, warn_of_cuts

Rows = list[list[int]]
_SEPARATOR = "\n"


@keras.saving.register_keras_serializable(package="tfseqgen")
class CheckpointPreprocessor(Preprocessor):
    """Reads as a checkpoint does in Transformers, with its special tokens and its chat template.

    Args:
        chat: whether a plain prompt is a user's message, for the chat template.
        generation: the checkpoint's generation settings, as JSON.
    """

    feed_specs: ClassVar[dict[str, tf.TensorSpec]] = {
        **Preprocessor.feed_specs,
        "ids": tf.TensorSpec([None], tf.int32),  # The rows, end to end.
        "row_lengths": tf.TensorSpec([None], tf.int64),
    }
    normalizes_spaces = False
    shortest_cost = 64  # Every row of a batch has a large cache.
    source_tokenizer: PretrainedTokenizer
    target_tokenizer: PretrainedTokenizer
    rules: Rules

    def __init__(
        self,
        source_tokenizer: PretrainedTokenizer,
        target_tokenizer: PretrainedTokenizer | None = None,
        *,
        max_length: int,
        max_source_length: int,
        domains: Sequence[str],
        is_decoder_only: bool,
        chat: bool,
        generation: str,
        max_total_length: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(
            source_tokenizer, target_tokenizer, max_length=max_length, domains=domains, **settings
        )
        self.max_source_length = max_source_length
        self.max_total_length = max_total_length
        self.is_decoder_only = is_decoder_only
        self.reads_plain_texts = is_decoder_only and not self.domains
        self.has_chat_template = source_tokenizer.template_source is not None
        self.learns_conversations = self.has_chat_template and is_decoder_only and not self.domains
        self.chat = chat
        self.generation = json.loads(generation)
        self.rules = generation_rules(self.generation, source_tokenizer.id_map)
        self._labels = DomainLabels(self.domains, source_tokenizer, is_decoder_only=is_decoder_only)
        self.label_length = self._labels.longest
        try:
            self.source_rows(["?"])  # A missing or faulty chat template shows now.
        except InputError as error:
            advice = "; chat=False (--no-chat) leaves it out" if self.has_chat_template else ""
            raise InputError(f"{error}{advice}") from error

    @property
    def continues_texts(self) -> bool:  # type: ignore[override]
        return self.reads_plain_texts and not (self.chat or self.has_separator)

    @property
    def has_separator(self) -> bool:
        """Whether its tokenizer has been made to end each prompt with a line break."""
        return self.is_decoder_only and ends_with(self.source_tokenizer, _SEPARATOR)

    @property
    def markers(self) -> set[str]:
        """The special tokens that start, end or pad a text, and so cannot be a part of one."""
        tokenizer = self.target_tokenizer
        ids = [*range(RESERVED), *tokenizer.before, *tokenizer.after, *self.rules.other_ends]
        tokens = {tokenizer.vocabulary[RESERVED + x] for x in tokenizer.id_map.theirs(ids)}
        if self.chat:
            tokens |= tokenizer.chat_template.turn_tokens
        return tokens & tokenizer.codec.special_tokens

    @property
    def sampling_rules(self) -> Rules | None:
        forced = PADDING_ID if self.is_decoder_only else self.rules.forced_first
        rules = Rules(forced_first=forced, ends_after=self.rules.other_ends)
        return None if rules == Rules() else rules

    @property
    def barred_ids(self) -> Sequence[int]:
        return [*self.rules.banned, *self.rules.other_ends]

    @property
    def chat_reader(self) -> ChatReader:
        return ChatReader(self.source_tokenizer, self.system_prompt)

    def note_conversations(self, examples: Examples) -> None:
        """A model that learns from conversations is then spoken to through its template."""
        super().note_conversations(examples)
        first = examples.inputs[0]
        if isinstance(examples, Conversations) or (isinstance(first, Chat) and first.messages):
            self.chat = self.has_chat_template
        if isinstance(examples, Conversations) and self.has_chat_template:
            self.chat_reader.warn_of_unwritten_tools(examples)
        if isinstance(examples, Preferences):
            self._refuse_unwritten_replies(examples)

    def prompt_length(self, messages: Messages) -> int:
        if self.has_chat_template:
            return len(self.chat_reader.prompt_ids(messages))
        tokenizer = self.source_tokenizer
        return len(tokenizer.before) + len(self._plain_ids(messages)) + len(tokenizer.after)

    def with_targets(self, examples: Examples) -> Examples:
        """One sequence of texts is for a decoder-only model to write from nothing."""
        if not isinstance(examples, Prompts | PlainTexts):
            return examples
        if not self.is_decoder_only:
            raise InputError("a pretrained encoder-decoder needs targets as well as sources")
        return Pairs([NO_PROMPT] * len(examples), examples.inputs)

    def note_training(self, examples: Examples) -> None:
        if not isinstance(examples, Conversations) and not holds_chats(examples.inputs[:1]):
            super().note_training(examples)

    def source_rows(self, texts: Sequence[str]) -> tuple[Rows, list[int]]:
        """Return the sources' ids, and their lengths before any cut."""
        tokenizer, rows, lengths = self.source_tokenizer, [], []
        conversations = [self._messages_of(text) for text in texts]
        plain = iter(
            tokenizer.encode([x for x, y in zip(texts, conversations, strict=True) if not y])
        )
        for text, messages in zip(texts, conversations, strict=True):
            if messages:
                row, length = self._conversation_row(messages)
            else:  # Without a prompt, or with a rendered one, the tokenizer adds nothing.
                row, length = self._row(next(plain), is_whole=self.chat or isinstance(text, Chat))
            rows.append(row)
            lengths.append(length)
        return rows, lengths

    def kept_part(self, *, spare: int = 0) -> slice:
        """Return what is kept of a long input: a prompt's end, or a source's beginning."""
        room = max(self.max_source_length - spare, 1)
        return slice(-room, None) if self.is_decoder_only else slice(room)

    def encode_sources(self, texts: Sequence[str], name: str = "source") -> Column:
        parts = map(self.source_rows, in_parts(texts))
        column = _column(name, texts, parts, self.max_source_length)
        return (
            ChatColumn(**vars(column), reader=self.chat_reader)
            if self.has_chat_template
            else column
        )

    def encode_targets(
        self, texts: Sequence[str], sources: Sequence[str], name: str = "target"
    ) -> Column:
        parts = (
            ([[*row, END_ID][: self.max_length] for row in rows], list(map(len, rows)))
            for rows in map(self._target_rows, in_parts(texts), in_parts(sources))
        )
        return _column(name, texts, parts, self.max_length)

    def encode_corpus(self, texts: Sequence[str]) -> Column:
        return self.encode_targets(texts, [NO_PROMPT] * len(texts), "text")

    def encode_conversations(
        self, examples: Conversations, most_tokens: float = math.inf
    ) -> tuple[Columns, np.ndarray]:
        """Return a row for each pass through the network, and the conversation of each row."""
        limit = self.max_total_length or self.max_source_length + self.max_length
        passes: list[Pass] = []
        rows: list[int] = []
        for row, messages in enumerate(examples.conversations):
            if not reply_positions(messages):
                raise InputError(f"{examples.place(row)}: has no turn of the assistant to learn")
            passes += self.chat_reader.passes(messages, int(min(limit, most_tokens)))
            rows += [row] * (len(passes) - len(rows))
        if not passes:
            raise InputError("every reply is a tool call, and this chat template writes none")
        prompts, *sides = zip(*passes, strict=True)
        columns = {
            name: ChatColumn(*Column.store([flatten(ids)]), prompts, self.chat_reader)
            for name, ids in zip(("source", "target", "learned"), sides, strict=True)
        }
        return columns, np.array(rows, int)

    def encode_examples(self, examples: Examples) -> Columns:
        if isinstance(examples, Conversations):
            return self.encode_conversations(examples)[0]
        return super().encode_examples(examples)

    def used_rows(self, examples: Examples) -> list[int]:
        """Return the checkpoint's ids that the examples use, the template's and the labels' too."""
        with warnings.catch_warnings(action="ignore", category=InputWarning):  # Training warns.
            columns: Any = self.encode_examples(self.with_targets(examples))
        runs = [np.unique(ids) for column in columns.values() for ids, _ in column.blocks()]
        ids = np.concatenate([*runs, *self.source_rows(["?"])[0], [END_ID, *self._labels.ids]])
        return np.unique(self.source_tokenizer.id_map.theirs(ids)).tolist()

    def encode_prefix(self, text: str) -> list[int]:
        if lacking := unwritable_part(self.target_tokenizer.codec, text):
            raise InputError(
                f"the model cannot write {lacking!r}, of the prefix: its tokenizer lacks that. "
                "Training on targets that hold it would add it"
            )
        return self._target_rows([text], [NO_PROMPT], continues=self.is_decoder_only)[0]

    def grown(self, sides: Sequence[Sequence[str]], *, adds_words: bool = True) -> Self:
        old = Tokenizers(self.source_tokenizer, self.target_tokenizer)
        sources = sides[0] if len(sides) == 2 else []
        return self.with_tokenizers(grown_tokenizers(old, sources, sides[-1], self.markers))

    def separating(self, prompts: Sequence[str], targets: Sequence[str]) -> Self:
        """Return a preprocessor with a separator, if most prompts would run into their targets."""
        if not self.continues_texts:
            return self
        touching = sum(
            bool(prompt[-1:].strip() and target[:1].strip())
            for prompt, target in zip(prompts, targets, strict=True)
            if not (isinstance(prompt, Chat) and self.has_chat_template)
        )
        if 2 * touching <= len(prompts):
            return self
        old = Tokenizers(self.source_tokenizer, self.target_tokenizer)
        return self.with_tokenizers(with_separator(old, _SEPARATOR))

    def with_tokenizers(self, tokenizers: Tokenizers) -> Self:
        if tokenizers.source is self.source_tokenizer:
            return self
        return type(self)(*tokenizers, **self.settings())

    def lengths(
        self, sources: Sequence[str] | None, targets: Sequence[str] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if sources is None:
            sources = [NO_PROMPT] * len(targets or ())
        source_lengths = np.concatenate([self.source_rows(x)[1] for x in in_parts(sources)])
        if targets is None:
            return source_lengths, np.zeros_like(source_lengths)
        parts = map(self._target_rows, in_parts(targets), in_parts(sources))
        rows = itertools.chain.from_iterable(parts)
        return source_lengths, np.fromiter(map(len, rows), np.int64) + 1  # With the end token.

    def set_limits(self, max_source_length: int, max_length: int, positions: float) -> None:
        if max_length != self.max_length:  # Or an export would have Transformers stop sooner.
            self.generation = {**self.generation, "max_new_tokens": max_length}
        self.max_source_length, self.max_length = max_source_length, max_length
        room = positions - self.label_length
        overlap = self.is_decoder_only and max_source_length + max_length > room
        self.max_total_length = int(room) if overlap else None

    def labelled(self, condition: Condition) -> Condition:
        return self._labels.added_to(condition)

    def feed(self, texts: Sequence[str]) -> Feed:
        rows, full_lengths = self.source_rows(texts)
        ids, row_lengths = flatten(rows)
        return {
            "text": tf.constant(texts, tf.string),
            "ids": tf.constant(ids),
            "row_lengths": tf.constant(row_lengths),
            "full_lengths": tf.constant(full_lengths, tf.int64),
        }

    def read(self, feed: Feed) -> Inputs:
        ids = tf.RaggedTensor.from_row_lengths(feed["ids"], feed["row_lengths"], validate=False)
        return self.inputs_of(ids)._replace(lengths=feed["full_lengths"])

    def inputs_of(self, ids: tf.RaggedTensor) -> Inputs:
        """Return the search's inputs. A blank line stays blank, unless it is a prompt."""
        special = len(self.source_tokenizer.before) + len(self.source_tokenizer.after)
        is_blank = tf.reduce_sum(tf.cast(ids != START_ID, tf.int32), axis=1) <= special
        return Inputs(ids, only_end(is_blank & (not self.reads_plain_texts)), ids.row_lengths())

    def first_history(self, condition: Condition) -> tf.Tensor:
        """As Transformers has it: the prompt, or else the decoder's start token."""
        if not self.is_decoder_only:
            id_map = self.source_tokenizer.id_map
            return tf.fill([condition.rows, 1], int(id_map.ours(id_map.start)))
        if self.domains:  # A rewrite may repeat its source.
            return super().first_history(condition)
        lengths = tf.math.count_nonzero(condition.ids, axis=1, dtype=tf.int32)
        # Reversed within each row and then as a whole, which moves the padding to the left.
        return condition.spread(tf.reverse(tf.reverse_sequence(condition.ids, lengths, 1), [1]))

    def settings(self) -> dict[str, Any]:
        return {
            **super().settings(),
            "max_source_length": self.max_source_length,
            "max_total_length": self.max_total_length,
            "is_decoder_only": self.is_decoder_only,
            "chat": self.chat,
            "generation": json.dumps(self.generation),
        }

    def _encode_sides(self, examples: Examples) -> dict[str, Column]:
        if isinstance(examples, PlainTexts):
            examples = self.with_targets(examples)
        columns = super()._encode_sides(examples)
        if self.max_total_length is None or "target" not in columns:
            return columns
        source, targets = columns["source"], [x for name, x in columns.items() if name != "source"]
        totals = source.lengths + np.max([x.lengths for x in targets], axis=0)
        warn_of_cuts("examples", totals, self.max_total_length)
        excess = np.maximum(totals - self.max_total_length, 0)  # A prompt loses its beginning.
        kept = {"starts": source.starts + excess, "lengths": source.lengths - excess}
        return {**columns, "source": dataclasses.replace(source, **kept)}

    def _refuse_unwritten_replies(self, pairs: Preferences) -> None:
        """Refuse a pair that the model would read as something else, such as an empty reply."""
        for reply in [*pairs.chosen, *pairs.rejected]:
            messages = as_messages(reply, "assistant")
            has_calls = any("tool_calls" in message for message in messages)
            if has_calls and self.has_chat_template and not self.chat_reader.writes_calls:
                cause = "a tool call, and this model's chat template writes none"
            elif len(messages) > 1 and not self.has_chat_template:
                cause = "several turns, and this model has no chat template to part them"
            else:
                continue
            raise InputError(f"the rated reply {str(reply)!r:.60} has {cause}")

    def _messages_of(self, prompt: str) -> Messages | None:
        """Return the messages that a prompt stands for, or None if it is read as it is."""
        if isinstance(prompt, Chat):
            return prompt.messages
        if self.chat:
            is_rendered = self.source_tokenizer.chat_template.is_rendered(prompt)
            return None if is_rendered else as_messages(prompt)
        has_plain_system_prompt = self.system_prompt and prompt and not self.has_chat_template
        return as_messages(prompt) if has_plain_system_prompt else None

    def _conversation_row(self, messages: Messages) -> tuple[list[int], int]:
        limit = self.max_source_length
        if self.has_chat_template:
            return self.chat_reader.prompt_row(messages, limit)
        kept = shortened(messages, lambda rest: self.prompt_length(rest) <= limit)
        return self._row(self._plain_ids(kept), is_whole=False)[0], self.prompt_length(messages)

    def _plain_ids(self, messages: Messages) -> list[int]:
        """Return the ids of messages one a line, in which no special token counts as one."""
        tokenizer, text = self.source_tokenizer, str(Chat(messages.under(self.system_prompt)))
        ids = tokenizer.codec.encode_literally(text, tokenizer.codec.special_tokens)
        return tokenizer.id_map.ours(ids).tolist()

    def _row(self, ids: list[int], *, is_whole: bool) -> tuple[list[int], int]:
        tokenizer = self.source_tokenizer
        before, after = ([], []) if is_whole else (tokenizer.before, tokenizer.after)
        ids = _without(ids, before, after if after[-1:] == [END_ID] else [])
        kept = ids[self.kept_part(spare=len(before) + len(after))]
        return [*before, *kept, *after] or [START_ID], len(before) + len(ids) + len(after)

    def _target_rows(
        self, texts: Sequence[str], sources: Sequence[str], *, continues: bool = False
    ) -> Rows:
        """Return the targets' ids without their end token, even if a text spells one."""
        tokenizer, forced = self.target_tokenizer, self.rules.forced_first
        before = tokenizer.before if forced == PADDING_ID else [forced]
        before = [] if self.is_decoder_only else before
        rows = tokenizer.encode_whole(texts, self.markers, continues=continues)
        if self.is_decoder_only and tokenizer.codec.opens_with_space:
            later = tokenizer.encode_whole(texts, self.markers, continues=True)
            rows = [y if source else x for x, y, source in zip(rows, later, sources, strict=True)]
        opening = tokenizer.before if self.is_decoder_only else before
        rows = [[*before, *_without(row, opening, [END_ID])] for row in rows]
        if not self.learns_conversations:
            return rows
        for row, (source, reply) in enumerate(zip(sources, texts, strict=True)):
            if messages := self._messages_of(source):
                if not isinstance(source, Chat):  # A completion may bring its own end token.
                    end = self.chat_reader.end_token
                    reply = reply.removesuffix(end) if reply.endswith(end) else reply
                rows[row] = self.chat_reader.reply_ids(messages, reply)
        return rows


def _without(ids: list[int], opening: list[int], closing: list[int]) -> list[int]:
    """Drop the special ids that a text spells at its ends, since those are added to it."""
    if opening and ids[: len(opening)] == opening:
        ids = ids[len(opening) :]
    return ids[: -len(closing)] if closing and ids[-len(closing) :] == closing else ids


def _column(
    name: str, texts: Sequence[str], parts: Iterable[tuple[Rows, list[int]]], limit: int
) -> Column:
    """Make a column from each part's rows, and their lengths before any cut."""
    full_lengths: list[int] = []

    def flat_parts() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows, lengths in parts:
            full_lengths.extend(lengths)
            yield flatten(rows)

    column = Column(*Column.store(flat_parts()), texts)
    warn_of_cuts(f"{name}s", np.array(full_lengths), limit)
    return column
