"""What `Seq2Seq` and `LanguageModel` share: a head that writes text one token at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import samplers
from tfseqgen.data.batching import Batch, Batches, BatchSource, Columns
from tfseqgen.data.conversations import Conversations, holds_conversations
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Preferences, Prompts
from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID, UNKNOWN_ID
from tfseqgen.engine.inputs import as_examples
from tfseqgen.engine.logs import Perplexity, mean_log
from tfseqgen.engine.text_model import BatchLoss
from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.output import HeadState, Output
from tfseqgen.generation.text_interface import TextInterface
from tfseqgen.generation.usual_sources import UsualSources
from tfseqgen.networks.backbone import State
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.ops.softmax import MASKED
from tfseqgen.samplers.rules import Rules, Written
from tfseqgen.samplers.sampler import Step
from tfseqgen.tokenizers.column import Column, terminate
from tfseqgen.tokenizers.tokenizer import Tokenizer, chunks
from tfseqgen.tokenizers.word_tokenizer import JOINER

MAX_LENGTH = 4096
MAX_VOCABULARY = 250_000
_NEEDS_TEMPLATE = "conversations need a pretrained model with a chat template"


class Generator(TextInterface):
    """P(output | input), as a product over the output's tokens and its end token.

    An output that fills `max_length` ends there for certain, so the probabilities of all outputs
    sum to one. This is the base of `Seq2Seq` and `LanguageModel`, and is not made directly.

    Attributes:
        backbone: the network under the head.
        is_conditional: whether it answers an input, and does not go on from it.
    """

    copies = False
    starts_eagerly = False  # For the command: see `GenerateFunction.runner`.
    has_output_bias = True
    generation_rules: Rules | None = None
    usual_sources: UsualSources | None = None

    def __init__(
        self,
        source_tokenizer: Tokenizer,
        target_tokenizer: Tokenizer,
        *,
        max_length: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(source_tokenizer, target_tokenizer, **kwargs)
        if require_count("max_length", max_length) > MAX_LENGTH:
            raise InputError(f"max_length can be at most {MAX_LENGTH}, not {max_length}")
        size = target_tokenizer.vocabulary_size
        if size > MAX_VOCABULARY:
            raise InputError(
                f"a vocabulary of {size:,} is past a generator's limit of {MAX_VOCABULARY:,}: "
                "lower max_size (--max-size), or use subwords"
            )
        self.max_length = max_length
        self.is_conditional = True
        self.shares_vocabulary = source_tokenizer is target_tokenizer
        if self.has_output_bias:
            self.output_bias = self.add_weight(
                name="output_bias", shape=(size,), initializer="zeros", autocast=False
            )
        self.perplexity = Perplexity()
        self.accuracy = mean_log("accuracy", higher_is_better=True)
        self._score = AnyShape(self._target_log_probs)

    @property
    def max_source_length(self) -> int:
        return self.max_length

    @property
    def continues_texts(self) -> bool:
        """Whether it is a pretrained base model, whose output goes on from its prompt, if any."""
        return False

    log_prob: Callable[..., np.ndarray]  # Of pairs or of texts, as the subclass defines it.

    def frozen_copy(self) -> Self:
        """The model as it is now, which further training leaves alone."""
        with self._knowing_own_classes():
            copy = type(self).from_config({**self.get_config(), "name": "reference"})
        copy.set_weights(self.get_weights())
        copy.trainable = False
        return copy

    def tokenizers(self) -> list[Tokenizer]:
        """The source's, if it reads one, and the target's."""
        if self.is_conditional:
            return [self.source_tokenizer, self.target_tokenizer]
        return [self.target_tokenizer]

    # From text to ids, and back.

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        if holds_conversations(x):
            raise InputError(_NEEDS_TEMPLATE)
        return as_examples(x, y, single=Prompts if self.is_conditional else PlainTexts)

    def split_into_turns(self, examples: Conversations) -> Examples:
        """For a `Trainer`."""
        raise InputError(_NEEDS_TEMPLATE)

    def encode_examples(self, examples: Examples) -> Columns:
        if isinstance(examples, Prompts):
            return {"source": self.encode_sources(examples.sources)}
        if isinstance(examples, Pairs):
            return {
                "source": self.encode_sources(examples.sources),
                "target": self.encode_targets(examples.targets, examples.sources),
            }
        if isinstance(examples, Preferences):
            columns = (
                {"source": self.encode_sources(examples.sources)} if self.is_conditional else {}
            )
            return columns | {
                "target": self.encode_targets(examples.chosen, examples.sources),
                "rejected": self.encode_targets(
                    examples.rejected, examples.sources, "rejected text"
                ),
            }
        raise InputError(f"a {type(self).__name__} cannot read {examples.description}")

    def encode_sources(self, texts: Sequence[str], name: str = "source") -> Column:
        return Column.collect(name, texts, map(self._source_ids, chunks(texts)), self.max_length)

    def encode_targets(
        self, texts: Sequence[str], sources: Sequence[str], name: str = "target"
    ) -> Column:
        return Column.encode(name, texts, self.target_tokenizer, self.max_length)

    def encode_corpus(self, texts: Sequence[str]) -> Column:
        """Ids that serve as a source and as a target, for training with no pairs."""
        return self.encode_sources(texts, "text")

    def encode_prefix(self, text: str) -> list[int]:
        (ids,) = self.target_tokenizer.encode([text])
        if UNKNOWN_ID in ids:
            token = self.target_tokenizer.tokenize([text])[0][ids.index(UNKNOWN_ID)]
            raise InputError(f"the model cannot write {token.strip(JOINER)!r}, of the prefix")
        return ids

    def read_inputs(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.Tensor]:
        """The source ids, the ids that the outputs must begin with, and the inputs' lengths."""
        ids = self._source_ids(texts)
        lengths = ids.row_lengths()
        # A blank line stays blank: its output must begin with the end token.
        is_blank = tf.cast(tf.equal(lengths, 0), lengths.dtype)
        ends = tf.fill([tf.reduce_sum(is_blank)], END_ID)
        prefixes = tf.RaggedTensor.from_row_lengths(ends, is_blank, validate=False)
        return terminate(ids, self.max_length), prefixes, lengths

    def write_outputs(self, texts: tf.Tensor, prefixes: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """The output text for each input text, given its prefix and the sampled ids."""
        return self.decode_outputs(ids, texts)

    def decode_outputs(self, ids: tf.Tensor, sources: tf.Tensor | None) -> tf.Tensor:
        """The texts of ids [batch, length], some of which may stand for parts of the sources."""
        return self.target_tokenizer.decode_tensor(ids)

    # Ids.

    def condition(self, batch: Mapping[str, Any]) -> Condition:
        """What the targets of a batch, or samples in their place, are conditioned on."""
        if "source_ids" not in batch:
            return Condition(tf.shape(batch["target_ids"])[0])
        condition = Condition.of(batch["source_ids"], batch.get("domain"))
        if isinstance(batch, Batch) or "target_ids" not in batch:
            return condition
        # In a batch that the user has made, several targets may share each source.
        return condition.repeated(tf.shape(batch["target_ids"])[0] // condition.count)

    def token_log_probs(
        self,
        source_ids: Condition | tf.Tensor,
        target_ids: tf.Tensor,
        *,
        temperature: float = 1.0,
        allow_unknown: bool = True,
        training: bool = False,
    ) -> tf.Tensor:
        """log P(token | earlier tokens, source), [targets, length], and 0 on padding.

        Samplers never write the unknown token, so a sample is scored under the distribution that
        drew it with `allow_unknown=False`.

        Args:
            source_ids: a `Condition`, which suits every model. Or padded ids, each row of which
                several consecutive targets may share; with domains, a row begins with the index of
                the one to write.
        """
        hidden, head_state = self._decode(source_ids, target_ids, training)
        return self._output(allow_unknown).log_probs(hidden, head_state, target_ids, temperature)

    def hidden_states(
        self, condition: Condition, target_ids: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        """The backbone's state that each token is predicted from, [targets, length, width]."""
        hidden, _ = self._decode(condition, target_ids, training)
        return hidden

    def logits(
        self,
        source_ids: Condition | tf.Tensor,
        target_ids: tf.Tensor,
        *,
        allow_unknown: bool = True,
        training: bool = False,
    ) -> tf.Tensor:
        """Of every token at each place of the targets, [targets, length, vocabulary]."""
        return self._output(allow_unknown).logits(*self._decode(source_ids, target_ids, training))

    def sample_ids(
        self,
        condition: Condition,
        sampler: samplers.Sampler,
        keys: tf.Tensor,
        *,
        prefixes: tf.Tensor | None = None,
        max_length: tf.Tensor | int | None = None,
        rules: Rules | None = None,
    ) -> samplers.Hypotheses:
        """Run `sampler` for each of the condition's rows, with one of `keys` each."""
        if prefixes is None:
            prefixes = tf.zeros([tf.size(keys), 0], tf.int32)
        limit = self.max_length if max_length is None else max_length
        first = self.start_decoding(condition, prefixes, rules)
        return sampler.sample(self.decoding_step(first, rules, limit), first, keys, limit)

    def start_decoding(
        self, condition: Condition, prefixes: tf.Tensor, rules: Rules | None
    ) -> dict[str, Any]:
        """The state that `decoding_step` first takes."""
        state, head_state = self._start(condition, training=False)
        first = {"backbone": state, "head": head_state, "prefixes": prefixes}
        if rules is not None:
            first["history"] = self._first_history(condition)
        return first

    def decoding_step(self, first: dict[str, Any], rules: Rules | None, max_length: Any) -> Step:
        """A sampler's step function."""
        predict = self._output(allow_unknown=True).predictor()

        def step(tokens: tf.Tensor, position: tf.Tensor, now: Any) -> tuple[tf.Tensor, Any]:
            tf.nest.map_structure(_restore_width, now["backbone"], first["backbone"])
            inputs = self._embed_outputs(tokens, now["head"])
            hidden, state = self.backbone.step(now["backbone"], inputs, position)
            forced = now["prefixes"][:, position : position + 1]
            log_probs, normalizers = predict(hidden, now["head"], forced)
            if rules is None:
                return log_probs, {**now, "backbone": state}
            # The first step's input is no token of the output.
            history = tf.concat([now["history"], tokens[:, None][:, :position]], axis=1)
            written = Written(history, now["prefixes"], position)
            log_probs = rules.apply(log_probs, normalizers, written, max_length)
            return log_probs, {**now, "backbone": state, "history": history}

        return step

    def call(self, inputs: tuple[tf.Tensor, tf.Tensor], training: bool = False) -> tf.Tensor:
        """The logits [batch, length, vocabulary] of each target token, from padded ids."""
        return self.logits(*inputs, training=training)

    # Training by likelihood.

    def make_batches(
        self, examples: Examples, batch_tokens: int, batch_size: int | None, *, training: bool
    ) -> BatchSource:
        name = type(self).__name__
        if isinstance(examples, Prompts):
            raise InputError(f"this {name} needs targets as well as sources")
        if not isinstance(examples, Pairs | PlainTexts | Conversations):
            raise InputError(f"a {name} learns from {examples.description} only in a Trainer")
        return super().make_batches(examples, batch_tokens, batch_size, training=training)

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return self.backbone.default_optimizer("likelihood")

    def batch_loss(self, batch: Batch, *, training: bool) -> BatchLoss:
        log_probs = self._batch_log_probs(batch, training=training)
        tokens = tf.math.count_nonzero(self._learned_ids(batch), dtype=tf.float32)
        loss = -tf.reduce_sum(log_probs) / tokens
        self.perplexity.update_state(loss, sample_weight=tokens)
        return BatchLoss(loss, tokens)

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        logs = super().train_step(batch)
        return {name: value for name, value in logs.items() if name != self.accuracy.name}

    def test_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        """Adds `accuracy`: how often the likeliest next token that it may write is right."""
        logits = self.logits(self.condition(batch), batch["target_ids"], allow_unknown=False)
        likeliest = tf.argmax(logits, 2, tf.int32)
        targets = self._learned_ids(batch)
        is_right = tf.boolean_mask(tf.equal(likeliest, targets), targets > PADDING_ID)
        self.accuracy.update_state(tf.cast(is_right, tf.float32))
        return super().test_step(batch)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._backbone_config(), "max_length": self.max_length}

    def _source_ids(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return self.source_tokenizer.encode_tensor(texts, approximate=True)

    def _log_probs(self, examples: Examples) -> np.ndarray:
        totals = np.zeros(len(examples))
        if len(examples):
            columns = self.encode_examples(examples)
            batches = Batches(columns, batch_tokens=self.default_batch_tokens)
            for rows in batches.plan():
                totals[rows] = self._score(batches.take(rows)).numpy().sum(axis=1, dtype=np.float64)
        return totals

    def _target_log_probs(self, tensors: dict[str, tf.Tensor]) -> tf.Tensor:
        return self._batch_log_probs(Batch(tensors, Examples))

    def _learned_ids(self, batch: Batch) -> tf.Tensor:
        return batch["target_ids"]

    def _batch_log_probs(self, batch: Batch, *, training: bool = False) -> tf.Tensor:
        return self.token_log_probs(self.condition(batch), batch["target_ids"], training=training)

    def _as_condition(self, source_ids: Condition | tf.Tensor, target_ids: tf.Tensor) -> Condition:
        if isinstance(source_ids, Condition):
            return source_ids
        rows = tf.shape(target_ids)[0]
        if not self.is_conditional:
            return Condition(rows)
        source_ids = tf.convert_to_tensor(source_ids)
        if self.domains:
            condition = Condition.of(source_ids[:, 1:], domains=source_ids[:, 0])
        else:
            condition = Condition.of(source_ids)
        return condition.repeated(rows // condition.count)

    def _start(self, condition: Condition, *, training: bool) -> tuple[State, HeadState]:
        """The backbone's state and the head's, with a row for each output."""
        if condition.ids is None:
            return self.backbone.start(condition.rows, None, training=training), {}
        state = self.backbone.start(condition.count, condition.ids, training=training)
        return condition.spread(state), {}

    def _first_history(self, condition: Condition) -> tf.Tensor:
        """What the rules take each row to have written already."""
        return tf.zeros([condition.rows, 0], tf.int32)

    def _decode(
        self, source_ids: Condition | tf.Tensor, target_ids: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, HeadState]:
        condition = self._as_condition(source_ids, target_ids)
        state, head_state = self._start(condition, training=training)
        previous = tf.pad(target_ids[:, :-1], [[0, 0], [1, 0]], constant_values=START_ID)
        inputs = self._embed_outputs(previous, head_state)
        mask = tf.not_equal(target_ids, PADDING_ID)
        hidden = self.backbone.decode(state, inputs, mask, training=training)
        return tf.cast(hidden, tf.float32), head_state

    def _embed_outputs(self, ids: tf.Tensor, head_state: HeadState) -> tf.Tensor:
        return self.backbone.embed(ids)

    def _output(self, allow_unknown: bool) -> Output:
        barred = [PADDING_ID, START_ID] if allow_unknown else [PADDING_ID, START_ID, UNKNOWN_ID]
        penalties = np.zeros(self.target_tokenizer.vocabulary_size, np.float32)
        penalties[barred] = MASKED
        bias = tf.convert_to_tensor(self.output_bias) + penalties
        return Output(self.backbone.output_table(), bias)


def _restore_width(tensor: tf.Tensor, first: tf.Tensor) -> None:
    """A sampler's loop forgets every size, and Keras's layers need that of their last axis."""
    if tf.executing_eagerly() or not tensor.dtype.is_floating or first.shape.rank < 2:
        return
    if first.shape[-1]:
        tensor.set_shape([None] * (first.shape.rank - 1) + [first.shape[-1]])
