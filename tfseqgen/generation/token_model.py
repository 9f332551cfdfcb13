"""A generator at the level of token ids: what objectives, samplers and losses call."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfseqgen import samplers
from tfseqgen.constraints.guide import Guide
from tfseqgen.data.batching import Batch, Columns
from tfseqgen.data.examples import Examples
from tfseqgen.data.ids import END_ID
from tfseqgen.data.messages import read_messages
from tfseqgen.engine.text_model import TextModel
from tfseqgen.errors import InputError
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.heads.head import Decoded, Head
from tfseqgen.generation.heads.softmax import SoftmaxHead
from tfseqgen.generation.preprocessors.checkpoint import CheckpointPreprocessor
from tfseqgen.generation.preprocessors.preprocessor import Preprocessor
from tfseqgen.networks.backbone import Backbone
from tfseqgen.ops.softmax import MASKED
from tfseqgen.samplers.rules import Rules, Written
from tfseqgen.samplers.sampler import Step
from tfseqgen.tokenizers.column import Column
from tfseqgen.tokenizers.token_texts import SourceTokens
from tfseqgen.tokenizers.tokenizer import Tokenizer


class TokenModel(TextModel):
    """Holds a generator's three parts, and joins them. `Generator` adds texts and training."""

    def __init__(
        self, preprocessor: Preprocessor, backbone: Backbone, head: Head, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.preprocessor = preprocessor
        self.backbone = backbone
        self.head = head

    # What the preprocessor knows.

    @property
    def source_tokenizer(self) -> Tokenizer:
        return self.preprocessor.source_tokenizer

    @property
    def target_tokenizer(self) -> Tokenizer:
        return self.preprocessor.target_tokenizer

    @property
    def shares_vocabulary(self) -> bool:
        return self.preprocessor.shares_vocabulary

    @property
    def max_length(self) -> int:
        """The most tokens of an output."""
        return self.preprocessor.max_length

    @property
    def max_source_length(self) -> int:
        return self.preprocessor.max_source_length

    @property
    def domains(self) -> tuple[str, ...]:
        """The names of the languages or styles that the model can be told to write."""
        return self.preprocessor.domains

    @property
    def is_conditional(self) -> bool:
        """Whether an output answers its input, and does not begin with it."""
        return self.preprocessor.is_conditional

    @property
    def continues_texts(self) -> bool:
        """Whether that answer goes on from the input, as a pretrained base model's does."""
        return self.preprocessor.continues_texts

    @property
    def system_prompt(self) -> str | None:
        """The system prompt of every prompt that has none. `fit` sets it to that of its data."""
        return self.preprocessor.system_prompt

    @system_prompt.setter
    def system_prompt(self, text: str | None) -> None:
        if text == self.system_prompt:
            return
        if not isinstance(self.preprocessor, CheckpointPreprocessor):
            raise InputError("a model from scratch knows only the system prompts that it learned")
        if text is not None:
            text = read_messages([{"role": "system", "content": text}], "system")[0]["content"]
        if self.preprocessor.has_chat_template and not self.preprocessor.chat:
            raise InputError("a system prompt needs the chat template, which this model has off")
        self.preprocessor.system_prompt = text

    def tokenizers(self) -> list[Tokenizer]:
        """Return the source's tokenizer, if the model reads a source, and the target's."""
        if self.is_conditional:
            return [self.source_tokenizer, self.target_tokenizer]
        return [self.target_tokenizer]

    def domain_index(self, name: str | None) -> int:
        return self.preprocessor.domain_index(name)

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        return self.preprocessor.read_examples(x, y)

    def encode_examples(self, examples: Examples) -> Columns:
        return self.preprocessor.encode_examples(examples)

    def encode_corpus(self, texts: Sequence[str]) -> Column:
        return self.preprocessor.encode_corpus(texts)

    def decode_outputs(self, ids: tf.Tensor, sources: tf.Tensor | None) -> tf.Tensor:
        return self.preprocessor.decode_outputs(ids, sources)

    # Scoring ids.

    def condition(self, batch: Mapping[str, Any]) -> Condition:
        """Return what the targets of a batch, or samples in their place, are conditioned on."""
        if "source_ids" not in batch:
            return Condition(tf.shape(batch["target_ids"])[0])
        condition = Condition.of(batch["source_ids"], batch.get("domain"))
        if isinstance(batch, Batch) or "target_ids" not in batch:
            return condition
        # In a batch that the user has made, several targets may share each source.
        return condition.repeated(tf.shape(batch["target_ids"])[0] // condition.count)

    def token_log_probs(
        self,
        condition: Condition | tf.Tensor,
        target_ids: tf.Tensor,
        *,
        temperature: float = 1.0,
        allow_unknown: bool = True,
        training: bool = False,
    ) -> tf.Tensor:
        """Return log P(token | earlier tokens, condition), [targets, length], and 0 on padding.

        Samplers never write the unknown token, so a sample is scored under the distribution that
        drew it with `allow_unknown=False`.

        Args:
            condition: from `condition(batch)`. A model with no domains also takes padded ids.
        """
        decoded = self._decode(condition, target_ids, training)
        return self.head.log_probs(decoded, target_ids, temperature, allow_unknown)

    def hidden_states(
        self, condition: Condition | tf.Tensor, target_ids: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        """Return the state that each token is predicted from, [targets, length, width]."""
        return self._decode(condition, target_ids, training).hidden

    def logits(
        self,
        condition: Condition | tf.Tensor,
        target_ids: tf.Tensor,
        *,
        allow_unknown: bool = True,
        training: bool = False,
    ) -> tf.Tensor:
        """Return the logits at each place of the targets, [targets, length, vocabulary]."""
        return self.head.logits(self._decode(condition, target_ids, training), allow_unknown)

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor:
        """Return `logits`, from padded (source ids, target ids), or a plain text's ids alone."""
        source_ids, target_ids = inputs if self.is_conditional else (None, inputs)
        rows = tf.shape(target_ids)[0]
        domains = tf.fill([rows], self.domain_index(None)) if self.domains else None
        return self.logits(Condition(rows, source_ids, domains), target_ids, training=training)

    def require_encoder(self, needed_by: str) -> None:
        if not (self.backbone.has_encoder and isinstance(self.head, SoftmaxHead)):
            raise InputError(
                f"{needed_by} needs the encoder of a TransformerBackbone or a RecurrentBackbone"
            )

    def encoder_states(self, source_ids: tf.Tensor, *, training: bool = False) -> tf.Tensor:
        """Return states [sources, length, width] that serve every domain."""
        return self.head.encoder_states(self.backbone, source_ids, training)

    # Sampling ids.

    def sample_ids(
        self,
        condition: Condition,
        sampler: samplers.Sampler,
        keys: tf.Tensor,
        *,
        prefixes: tf.Tensor | None = None,
        max_length: tf.Tensor | int | None = None,
        rules: Rules | None = None,
        guide: Guide | None = None,
        copies: SourceTokens | None = None,
    ) -> samplers.Hypotheses:
        """Run `sampler` for each of the condition's rows, with one of `keys` each."""
        if prefixes is None:
            prefixes = tf.zeros([tf.size(keys), 0], tf.int32)
        limit = self.max_length if max_length is None else max_length
        first = self.start_decoding(condition, prefixes, rules)
        step = self.decoding_step(first, rules, limit, guide)
        if guide is not None:
            first = guide.start(first, copies)
        return sampler.sample(step, first, keys, limit)

    def start_decoding(
        self, condition: Condition, prefixes: tf.Tensor, rules: Rules | None
    ) -> dict[str, Any]:
        """Return the state that `decoding_step` first takes."""
        labelled = self.preprocessor.labelled(condition)
        state, head_state = self.head.start(self.backbone, labelled, False)
        first = {"backbone": state, "head": head_state, "prefixes": prefixes}
        if rules is not None:
            first["history"] = self.preprocessor.first_history(condition)
        return first

    def decoding_step(
        self, first: dict[str, Any], rules: Rules | None, max_length: Any, guide: Guide | None
    ) -> Step:
        """Return a sampler's step function."""
        predict, advance = self.head.predictor(self.backbone), self.backbone.stepper()

        def step(tokens: tf.Tensor, position: tf.Tensor, now: Any) -> tuple[tf.Tensor, Any]:
            tf.nest.map_structure(_restore_width, now["backbone"], first["backbone"])
            inputs = self.head.embed(self.backbone, tokens, now["head"])
            hidden, state = advance(now["backbone"], inputs, position)
            forced = now["prefixes"][:, position : position + 1]
            log_probs, normalizers = predict(hidden, now["head"], forced)
            if rules is None:
                return log_probs, {**now, "backbone": state}
            count = tf.minimum(position, 1)  # The first step's input is no token of the output.
            history = tf.concat([now["history"], tokens[:, None][:, :count]], axis=1)
            written = Written(history, now["prefixes"], position)
            log_probs = rules.apply(log_probs, normalizers, written, max_length)
            return log_probs, {**now, "backbone": state, "history": history}

        steered = step if guide is None else guide.steering(step)

        def ending_step(tokens: tf.Tensor, position: tf.Tensor, now: Any) -> tuple[tf.Tensor, Any]:
            log_probs, after = steered(tokens, position, now)  # A guide could forbid this end.
            return self._ended_if_full(log_probs, after["backbone"], position), after

        return ending_step

    def _ended_if_full(self, log_probs: tf.Tensor, state: Any, position: tf.Tensor) -> tf.Tensor:
        """End each output that has used up the positions that its prompt left."""
        if self.preprocessor.max_total_length is None:
            return log_probs
        is_full = state["prompt_length"] + 1 + position >= int(self.backbone.max_positions)
        only_end = tf.one_hot(END_ID, tf.shape(log_probs)[1], 0.0, MASKED)
        ended = tf.cond(  # Few steps have such a row, and a pass over the vocabulary costs.
            tf.reduce_any(is_full),
            lambda: tf.where(is_full[:, None], only_end, log_probs),
            lambda: log_probs,
        )
        return tf.ensure_shape(ended, log_probs.shape)

    def _decode(
        self, condition: Condition | tf.Tensor, target_ids: tf.Tensor, training: bool
    ) -> Decoded:
        if not isinstance(condition, Condition):
            if self.domains:
                raise InputError("ids alone name no domain: pass model.condition(batch)")
            sources = {"source_ids": condition} if self.is_conditional else {}
            condition = self.condition({**sources, "target_ids": target_ids})
        labelled = self.preprocessor.labelled(condition)
        return self.head.decode(self.backbone, labelled, target_ids, training)


def _restore_width(tensor: tf.Tensor, first: tf.Tensor) -> None:
    """A sampler's loop forgets every size, and Keras's layers need that of their last axis."""
    if tf.executing_eagerly() or not tensor.dtype.is_floating or first.shape.rank < 2:
        return
    if first.shape[-1]:
        tensor.set_shape([None] * (first.shape.rank - 1) + [first.shape[-1]])
