"""How a generator reads its inputs and writes its outputs."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Columns
from tfseqgen.data.conversations import Conversations, usual_system_prompt
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Preferences, Prompts
from tfseqgen.data.ids import END_ID, UNKNOWN_ID
from tfseqgen.data.lines import Lines
from tfseqgen.data.messages import Messages, shortened
from tfseqgen.data.prompts import Chat
from tfseqgen.data.texts import as_sequence, holds_chats
from tfseqgen.engine.inputs import as_examples
from tfseqgen.engine.stored_model import deserialize_parts
from tfseqgen.errors import InputError, require_choice, require_count
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.preprocessors.domains import checked_domains, domain_pairs, with_domains
from tfseqgen.generation.preprocessors.usual_sources import UsualSources
from tfseqgen.samplers.rules import Rules
from tfseqgen.tokenizers.column import Column, terminate
from tfseqgen.tokenizers.token_texts import SourceTokens
from tfseqgen.tokenizers.tokenizer import Tokenizer, check_tokenizer, chunks
from tfseqgen.tokenizers.word_tokenizer import JOINER

MAX_LENGTH = 4096
USUAL_MAX_LENGTH = 256
MAX_VOCABULARY = 500_000
_SHORTEST_LIMIT = 64
_LONGEST_DOUBLED = 512

# What Python hands to the generation graph: the strings `text`, and whatever it has made of them.
Feed = dict[str, tf.Tensor]


class Inputs(NamedTuple):
    """A batch of inputs as the search reads them.

    Attributes:
        ids: the sources or prompts.
        prefixes: the ids that each output must begin with.
        lengths: the inputs' lengths in tokens, before any cut.
        copies: the preprocessor's `source_tokens`, if a constraint must know them.
    """

    ids: tf.RaggedTensor
    prefixes: tf.RaggedTensor
    lengths: tf.Tensor
    copies: SourceTokens | tuple[()] = ()


@keras.saving.register_keras_serializable(package="tfseqgen")
class Preprocessor:
    """Turns sources and targets into ids, and sampled ids into text.

    Training, scoring, generation and the exports all read through a model's one preprocessor.

    Args:
        target_tokenizer: by default the source's.
        max_length: the most tokens of a source or an output.
        domains: the names of the languages or styles that the model can be told to write.
        fixed_limits: the names of the limits that the user has set, which a first corpus leaves.
        system_prompt: that of every prompt which has none of its own.
        schema: the JSON Schema that every output obeys, as JSON.
        key_order: if the model has learned to write JSON, the order of its keys.

    Attributes:
        is_conditional: whether an output answers its input, and does not begin with it.
        continues_texts: whether that answer goes on from the input, as a base model's does.
        reads_plain_texts: whether the model can score and learn texts that have no source.
        chat: whether a plain prompt is a user's message, for a chat template.
        learns_conversations: whether it reads all the turns of a conversation in one pass.
        normalizes_spaces: whether an output never begins or ends with a space.
        has_source_tokens: whether the text of some ids depends on the source.
        shortest_cost: what the shortest input counts for in a batch of the search, in tokens.
        label_length: the most tokens that `labelled` adds to a source.
        max_total_length: the most tokens of a prompt and its output, if less than both limits.
        rules: the model's own limits on what a sampler may write.
    """

    feed_specs: ClassVar[dict[str, tf.TensorSpec]] = {
        "text": tf.TensorSpec([None], tf.string),
        "full_lengths": tf.TensorSpec([None], tf.int64),  # Of the inputs that Python has cut.
    }
    is_conditional = True
    continues_texts = False
    reads_plain_texts = False
    has_chat_template = False
    chat = False
    learns_conversations = False
    normalizes_spaces = True
    has_source_tokens = False
    shortest_cost = 16
    label_length = 0
    max_total_length: int | None = None
    rules: Rules | None = None

    def __init__(
        self,
        source_tokenizer: Tokenizer,
        target_tokenizer: Tokenizer | None = None,
        *,
        max_length: int,
        domains: Sequence[str] = (),
        usual_sources: Mapping[str, Any] | None = None,
        fixed_limits: Sequence[str] = (),
        system_prompt: str | None = None,
        schema: str | None = None,
        key_order: Sequence[str] | None = None,
    ) -> None:
        self.source_tokenizer = check_tokenizer(source_tokenizer)
        self.target_tokenizer = check_tokenizer(target_tokenizer or source_tokenizer)
        if require_count("max_length", max_length) > MAX_LENGTH:
            raise InputError(f"max_length can be at most {MAX_LENGTH}, not {max_length}")
        if (size := self.target_tokenizer.vocabulary_size) > MAX_VOCABULARY:
            raise InputError(
                f"a vocabulary of {size:,} is past a generator's limit of {MAX_VOCABULARY:,}: "
                "lower max_size (--max-size), or use subwords"
            )
        self.max_length = self.max_source_length = int(max_length)
        self.fixed_limits = tuple(fixed_limits)
        self.system_prompt = system_prompt
        self.schema = schema
        self.key_order = None if key_order is None else tuple(key_order)
        self.domains = checked_domains(domains)
        self.usual_sources = UsualSources(**usual_sources) if usual_sources else None

    @property
    def shares_vocabulary(self) -> bool:
        return self.source_tokenizer is self.target_tokenizer

    @property
    def sampling_rules(self) -> Rules | None:
        """The rules that hold even for a `Trainer`'s samples: how an output opens, and its ends."""
        return None

    def domain_index(self, name: str | None) -> int:
        """Return the index of the domain of this name, or by default that of the last."""
        if name is None:
            return max(len(self.domains) - 1, 0)
        if not self.domains:
            raise InputError(f"this model has no domains, so it cannot be told to write {name!r}")
        return self.domains.index(require_choice("the domain", name, self.domains))

    # Conversations.

    def note_conversations(self, examples: Examples) -> None:
        """Remember the system prompt of the examples that the model is about to learn from.

        Ratings and prompts replace none that it has: a few of them may be under any other.
        """
        if self.system_prompt is None or isinstance(examples, Conversations | Pairs):
            self.system_prompt = usual_system_prompt(examples) or self.system_prompt

    def prompt_length(self, messages: Messages) -> int:
        """Return what a conversation counts for against the limit of a source."""
        return int(self._source_ids(tf.constant([self._plain_text(messages)])).row_lengths()[0])

    def within(self, prompt: str, limit: int) -> str:
        """Return a prompt without the oldest turns that take it past `limit` tokens."""
        if not isinstance(prompt, Chat):
            return prompt
        return Chat(shortened(prompt.messages, lambda rest: self.prompt_length(rest) <= limit))

    def _plain_text(self, messages: Messages) -> str:
        """A model from scratch has learned its own system prompt by heart, and does not read it."""
        is_own = self.system_prompt is not None and messages.system_prompt == self.system_prompt
        return str(Chat(messages.part(1) if is_own and len(messages) > 1 else messages))

    def _plain_sources(self, prompts: Sequence[str], *, whole: bool = False) -> Sequence[str]:
        """Return prompts as the texts that the tokenizer reads. Unless `whole`, they fit."""
        if not holds_chats(prompts):
            return prompts
        texts = [self._plain_text(x.messages) if isinstance(x, Chat) else x for x in prompts]
        if not whole:
            for row in np.flatnonzero(self._source_lengths(texts) > self.max_source_length):
                prompt = self.within(prompts[int(row)], self.max_source_length)
                (texts[row],) = self._plain_sources([prompt], whole=True)
        return texts

    def _source_lengths(self, texts: Sequence[str]) -> np.ndarray:
        return np.concatenate([self._source_ids(x).row_lengths() for x in chunks(texts)])

    # Training and scoring.

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        """Return the examples that the arguments of `fit` stand for."""
        if y is None and isinstance(x, Mapping):
            return domain_pairs(x, self.domain_index)
        examples = as_examples(x, y, single=Prompts if self.is_conditional else PlainTexts)
        if isinstance(examples, Conversations) and not self.learns_conversations:
            return examples.turns()
        return examples

    def with_targets(self, examples: Examples) -> Examples:
        """Return the examples in a form that has targets, for a loss by likelihood."""
        if isinstance(examples, Prompts):
            raise InputError("this model needs targets as well as sources")
        return examples

    def augmented(self, examples: Examples) -> Examples:
        """Return the examples with any that `fit` should add to them."""
        return examples

    def note_training(self, examples: Examples) -> None:
        """Remember what the model is about to learn from."""
        if isinstance(examples, Pairs):
            self.usual_sources = UsualSources.of_pairs(examples, self.usual_sources)

    def encode_examples(self, examples: Examples) -> Columns:
        return with_domains(self._encode_sides(examples), examples, self.domains)

    def encode_for_training(self, examples: Examples) -> Columns:
        return self.encode_examples(examples)

    def encode_sources(self, texts: Sequence[str], name: str = "source") -> Column:
        texts = self._plain_sources(texts)
        return Column.collect(name, texts, map(self._source_ids, chunks(texts)), self.max_length)

    def encode_targets(
        self, texts: Sequence[str], sources: Sequence[str], name: str = "target"
    ) -> Column:
        parts = map(self._target_ids, chunks(texts), chunks(self._plain_sources(sources)))
        return Column.collect(name, texts, parts, self.max_length)

    def encode_corpus(self, texts: Sequence[str]) -> Column:
        """Return ids that serve as a source and as a target, for training with no pairs."""
        return self.encode_sources(texts, "text")

    def labelled(self, condition: Condition) -> Condition:
        """Return the condition as the backbone reads it."""
        return condition

    # Following a corpus.

    def grown(self, sides: Sequence[Sequence[str]], *, adds_words: bool = True) -> Self:
        """Return a preprocessor that also knows the characters of these texts, and their words."""
        if adds_words:
            return type(self)(*self._grown_tokenizers(sides), **self.settings())
        read = sides if self.shares_vocabulary else sides[-1:]
        shared = self.target_tokenizer.with_characters_of(Lines(itertools.chain(*read)))
        source = shared if self.shares_vocabulary else self.source_tokenizer
        return type(self)(source, shared, **self.settings())

    def lengths(
        self, sources: Sequence[str] | None, targets: Sequence[str] | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what each source and each target counts for against its limit, or 0 if absent."""
        blanks = [""] * len(targets if sources is None else sources)  # type: ignore[arg-type]
        sources = sources and self._plain_sources(sources, whole=True)
        sides = (chunks(blanks if side is None else side) for side in (sources, targets))
        parts = [
            [ids.row_lengths().numpy() for ids in self._training_ids(*chunk)]
            for chunk in zip(*sides, strict=True)
        ]
        source_lengths, target_lengths = np.concatenate(parts, axis=1)
        return source_lengths, target_lengths

    def set_limits(self, max_source_length: int, max_length: int, positions: float) -> None:
        self.max_length = self.max_source_length = max(max_source_length, max_length)

    # Generation.

    def as_inputs(self, inputs: Any) -> Sequence[str]:
        """Return the texts that the argument of `generate` stands for."""
        if isinstance(inputs, int | np.integer):
            raise InputError("this model is conditional: give it inputs, and not a number")
        if isinstance(inputs, Conversations):
            return [Chat(messages) for messages in inputs.conversations]
        return as_sequence(inputs, "inputs")

    def encode_prefix(self, text: str) -> list[int]:
        if lacking := self.target_tokenizer.spacing.lacks(text):
            raise InputError(f"the model cannot write {lacking!r}, of the prefix")
        (ids,) = self.target_tokenizer.encode([text])
        if UNKNOWN_ID in ids:
            token = self.target_tokenizer.tokenize([text])[0][ids.index(UNKNOWN_ID)]
            raise InputError(f"the model cannot write {token.strip(JOINER)!r}, of the prefix")
        return ids

    def feed(self, texts: Sequence[str]) -> Feed:
        """Do the part of the reading that cannot run in a graph."""
        lengths = np.zeros(len(texts), np.int64)
        if holds_chats(texts):
            lengths = self._source_lengths(self._plain_sources(texts, whole=True))
        text = tf.constant(self._plain_sources(texts), tf.string)
        return {"text": text, "full_lengths": tf.constant(lengths)}

    def read(self, feed: Feed) -> Inputs:
        ids = self._source_ids(feed["text"])
        lengths = ids.row_lengths()
        prefixes = only_end(tf.equal(lengths, 0))
        if "full_lengths" in feed:
            lengths = tf.maximum(lengths, feed["full_lengths"])
        return Inputs(terminate(ids, self.max_length), prefixes, lengths)

    def first_history(self, condition: Condition) -> tf.Tensor:
        """Return the ids that the `rules` take each row to have written already."""
        return tf.zeros([condition.rows, 0], tf.int32)

    def write(self, texts: tf.Tensor, prefixes: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """Return the output for each input text, given its prefix and the sampled ids."""
        return self.decode_outputs(ids, texts)

    def decode_outputs(self, ids: tf.Tensor, sources: tf.Tensor | None) -> tf.Tensor:
        """Return the texts of ids [rows, length]. Some ids may stand for parts of the sources."""
        return self.target_tokenizer.decode_tensor(ids)

    @property
    def barred_ids(self) -> Sequence[int]:
        """The ids of the vocabulary whose own texts are never written."""
        return ()

    def source_tokens(self, texts: tf.Tensor, ids: tf.RaggedTensor) -> SourceTokens:
        """Return what stands for parts of the sources, whose ids `read` gave, if anything can."""
        raise NotImplementedError

    def lost_spans(self, sources: Sequence[str], outputs: Sequence[str]) -> dict[int, str]:
        """Return a name or number that its output should have kept, for each row that lost one."""
        return {}

    # Files.

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        target = None if self.shares_vocabulary else serialize(self.target_tokenizer)
        tokenizers = {"source_tokenizer": serialize(self.source_tokenizer)}
        return {**tokenizers, "target_tokenizer": target, **self.settings()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**deserialize_parts(config))

    def settings(self) -> dict[str, Any]:
        """Return the constructor's arguments, but for the tokenizers."""
        key_order = None if self.key_order is None else list(self.key_order)
        json_form = {"schema": self.schema, "key_order": key_order}
        return {
            **{name: value for name, value in json_form.items() if value is not None},
            "max_length": self.max_length,
            "fixed_limits": list(self.fixed_limits),
            "domains": list(self.domains),
            "system_prompt": self.system_prompt,
            "usual_sources": self.usual_sources and dataclasses.asdict(self.usual_sources),
        }

    def _encode_sides(self, examples: Examples) -> dict[str, Column]:
        if not isinstance(examples, Prompts | Pairs | Preferences):
            raise InputError(f"a model that answers inputs cannot read {examples.description}")
        columns = {"source": self.encode_sources(examples.sources)}
        if isinstance(examples, Pairs):
            columns["target"] = self.encode_targets(examples.targets, examples.sources)
        elif isinstance(examples, Preferences):
            columns |= self._encode_choices(examples)
        return columns

    def _encode_choices(self, examples: Preferences) -> dict[str, Column]:
        return {
            "target": self.encode_targets(examples.chosen, examples.sources),
            "rejected": self.encode_targets(examples.rejected, examples.sources, "rejected text"),
        }

    def _source_ids(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return self.source_tokenizer.encode_tensor(texts, approximate=True)

    def _target_ids(self, targets: tf.Tensor, sources: tf.Tensor) -> tf.RaggedTensor:
        return self.target_tokenizer.encode_tensor(targets)

    def _training_ids(
        self, sources: tf.Tensor, targets: tf.Tensor
    ) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
        return self._source_ids(sources), self._target_ids(targets, sources)

    def _grown_tokenizers(self, sides: Sequence[Sequence[str]]) -> tuple[Any, Any]:
        if self.shares_vocabulary:
            shared = self.target_tokenizer.grown(Lines(itertools.chain(*sides)))
            return shared, shared
        if len(sides) != 2:
            raise InputError("this model has a vocabulary for each side: give sources and targets")
        return self.source_tokenizer.grown(sides[0]), self.target_tokenizer.grown(sides[1])


def limit_settings(max_length: int | None) -> dict[str, Any]:
    """Return a `Preprocessor`'s arguments for the user's limit, or for one that may rise."""
    if max_length is None:
        return {"max_length": USUAL_MAX_LENGTH}
    return {"max_length": max_length, "fixed_limits": ["max_source_length", "max_length"]}


def length_limit(tokenizer: Tokenizer, texts: Sequence[str]) -> int:
    """Return a `max_length` that suits these texts, but for those that none could hold."""
    lengths = tokenizer.lengths(texts)
    return min(with_margin(int(lengths[lengths <= MAX_LENGTH].max(initial=0))), MAX_LENGTH)


def with_margin(longest: int) -> int:
    """Return a limit for a corpus with this longest text, since later texts may be longer."""
    return max(_SHORTEST_LIMIT, min(2 * longest, _LONGEST_DOUBLED), longest + longest // 4)


def only_end(is_blank: tf.Tensor) -> tf.RaggedTensor:
    """Return the prefixes that keep a blank input's output blank: the end token, or nothing."""
    lengths = tf.cast(is_blank, tf.int64)
    ends = tf.fill([tf.reduce_sum(lengths)], END_ID)
    return tf.RaggedTensor.from_row_lengths(ends, lengths, validate=False)
