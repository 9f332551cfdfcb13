"""How a pretrained generator's texts become ids. Its tokenizer runs in Python."""

import dataclasses
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.conversations import Conversations, Message
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Prompts
from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID
from tfseqgen.data.rendered_prompt import RenderedPrompt
from tfseqgen.errors import InputError
from tfseqgen.generation.condition import Condition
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
_TEXTS_AT_ONCE = 2048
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
        "full_lengths": tf.TensorSpec([None], tf.int64),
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
        self.has_chat_template = source_tokenizer.has_chat_template
        self.chat = chat
        self.generation = json.loads(generation)
        self.rules = generation_rules(self.generation, source_tokenizer.id_map)
        self._labels = DomainLabels(self.domains, source_tokenizer, is_decoder_only=is_decoder_only)
        self.label_length = self._labels.longest
        self.source_rows(["?"])  # A missing or faulty chat template shows now.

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
        return tokens & tokenizer.codec.special_tokens

    def use_chat_template(self) -> None:
        self.chat = self.has_chat_template

    def render_prompt(self, messages: Sequence[Message]) -> str:
        if not (self.has_chat_template or self.chat):
            return super().render_prompt(messages)
        return RenderedPrompt(self.source_tokenizer.chat_template.render(messages, as_prompt=True))

    def as_user_message(self, text: str) -> str:
        if isinstance(text, RenderedPrompt):
            return text
        return self.render_prompt([{"role": "user", "content": text}])

    def with_targets(self, examples: Examples) -> Examples:
        """One sequence of texts is for a decoder-only model to write from nothing."""
        if not isinstance(examples, Prompts | PlainTexts):
            return examples
        if not self.is_decoder_only:
            raise InputError("a pretrained encoder-decoder needs targets as well as sources")
        return Pairs([RenderedPrompt()] * len(examples), examples.inputs)

    def note_training(self, examples: Examples) -> None:
        """A model that learns from conversations is then spoken to through its template."""
        first = examples.inputs[0]
        if isinstance(examples, Conversations) or (first and isinstance(first, RenderedPrompt)):
            self.use_chat_template()
        else:
            super().note_training(examples)

    def source_rows(self, texts: Sequence[str]) -> tuple[Rows, list[int]]:
        """Return the sources' ids, and their lengths before any cut."""
        tokenizer, rows, lengths = self.source_tokenizer, [], []
        if self.chat:
            texts = [self.as_user_message(text) for text in texts]
        for text, ids in zip(texts, tokenizer.encode(texts), strict=True):
            is_whole = isinstance(text, RenderedPrompt)
            before, after = ([], []) if is_whole else (tokenizer.before, tokenizer.after)
            kept = ids[self.kept_part(spare=len(before) + len(after))]
            rows.append([*before, *kept, *after] or [START_ID])
            lengths.append(len(before) + len(ids) + len(after))
        return rows, lengths

    def kept_part(self, *, spare: int = 0) -> slice:
        """Return what is kept of a long input: a prompt's end, or a source's beginning."""
        room = max(self.max_source_length - spare, 1)
        return slice(-room, None) if self.is_decoder_only else slice(room)

    def encode_sources(self, texts: Sequence[str], name: str = "source") -> Column:
        return _column(name, texts, self.source_rows, self.max_source_length)

    def encode_targets(
        self, texts: Sequence[str], sources: Sequence[str], name: str = "target"
    ) -> Column:
        def rows_of(part: Sequence[str]) -> tuple[Rows, list[int]]:
            rows = self._target_rows(part)
            return [[*row, END_ID][: self.max_length] for row in rows], list(map(len, rows))

        return _column(name, texts, rows_of, self.max_length)

    def encode_corpus(self, texts: Sequence[str]) -> Column:
        return self.encode_targets(texts, texts, "text")

    def encode_prefix(self, text: str) -> list[int]:
        if lacking := unwritable_part(self.target_tokenizer.codec, text):
            raise InputError(
                f"the model cannot write {lacking!r}, of the prefix: its tokenizer lacks that. "
                "Training on targets that hold it would add it"
            )
        return self._target_rows([text])[0]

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
            if not isinstance(prompt, RenderedPrompt)
        )
        if 2 * touching <= len(prompts):
            return self
        old = Tokenizers(self.source_tokenizer, self.target_tokenizer)
        return self.with_tokenizers(with_separator(old, _SEPARATOR))

    def with_tokenizers(self, tokenizers: Tokenizers) -> Self:
        if tokenizers.source is self.source_tokenizer:
            return self
        return type(self)(*tokenizers, **self._settings())

    def lengths(
        self, sources: Sequence[str] | None, targets: Sequence[str] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        if sources is None:
            sources = [RenderedPrompt()] * len(targets or ())
        source_lengths = np.concatenate([self.source_rows(x)[1] for x in _parts(sources)])
        if targets is None:
            return source_lengths, np.zeros_like(source_lengths)
        rows = (row for part in _parts(targets) for row in self._target_rows(part))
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
            **super().feed(texts),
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
        return tf.reverse(tf.reverse_sequence(condition.ids, lengths, 1), [1])

    def _settings(self) -> dict[str, Any]:
        return {
            **super()._settings(),
            "max_source_length": self.max_source_length,
            "max_total_length": self.max_total_length,
            "is_decoder_only": self.is_decoder_only,
            "chat": self.chat,
            "generation": json.dumps(self.generation),
        }

    def _encode_sides(self, examples: Examples) -> dict[str, Column]:
        if isinstance(examples, Conversations):
            return self._encode_conversations(examples)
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

    def _target_rows(self, texts: Sequence[str]) -> Rows:
        before = [] if self.is_decoder_only else self.target_tokenizer.before
        return [[*before, *ids] for ids in self.target_tokenizer.encode_whole(texts, self.markers)]

    def _encode_conversations(self, examples: Conversations) -> dict[str, Column]:
        """All the turns of a conversation go through the network in one pass."""
        tokenizer = self.source_tokenizer
        limit = self.max_total_length or self.max_source_length + self.max_length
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


def _parts(texts: Sequence[str]) -> Iterator[list[str]]:
    return (list(texts[x : x + _TEXTS_AT_ONCE]) for x in range(0, len(texts), _TEXTS_AT_ONCE))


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
