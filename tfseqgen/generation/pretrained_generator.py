import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import Batch, BatchSource, Columns
from tfseqgen.data.conversations import Conversations, holds_conversations
from tfseqgen.data.examples import DomainPairs, Examples, Pairs, PlainTexts, Prompts
from tfseqgen.data.ids import PADDING_ID, START_ID
from tfseqgen.data.rendered_prompt import RenderedPrompt
from tfseqgen.data.texts import Texts
from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.domain_labels import DomainLabels
from tfseqgen.generation.domains import checked_domains, domain_pairs, with_domains
from tfseqgen.generation.generator import MAX_LENGTH, Generator
from tfseqgen.generation.output import HeadState
from tfseqgen.generation.pretrained_export import export_note, export_pretrained
from tfseqgen.generation.pretrained_generate import IdsGenerateFunction
from tfseqgen.generation.pretrained_inputs import PretrainedInputs
from tfseqgen.generation.pretrained_output import PretrainedOutput
from tfseqgen.networks.backbone import State
from tfseqgen.pretrained import peft
from tfseqgen.pretrained.generation_rules import generation_rules
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.loading import load_generator
from tfseqgen.pretrained.names import HUB_PREFIX
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer
from tfseqgen.pretrained.transformers_export import export_to_transformers
from tfseqgen.storage import PathLike
from tfseqgen.tokenizers.column import Column

_USUAL_MAX_LENGTH = 256
_OLD_DEFAULT_LENGTH = 20  # Transformers once wrote this into every checkpoint.


def from_pretrained(
    name: PathLike,
    *,
    lora_rank: int | None = None,
    lora_alpha: float | None = None,
    chat: bool = False,
    dropout: float | None = None,
    max_length: int | None = None,
    max_source_length: int | None = None,
    domains: Sequence[str] = (),
) -> "PretrainedGenerator":
    """A T5, BART, Marian, GPT-2 or Llama checkpoint, as a generator like any other.

    Args:
        name: `hf://OWNER/NAME`, with `@REVISION` if you like, or a Transformers folder.
        lora_rank: trains only LoRA adapters of this rank, on every linear layer of the blocks.
        lora_alpha: scales them by alpha / rank. By default it is twice the rank.
        chat: takes each plain prompt for a user's message, and applies the chat template.
        dropout: in place of the checkpoint's own rates.
        max_length: the most tokens of an output: the checkpoint's own limit, or else 256.
        max_source_length: the most tokens of an input: by default all that its positions allow.
        domains: the names of the languages or styles that it is to be told to write, as for a
            `Seq2Seq`. The name is put with each input, so choose short ones.
    """
    loaded = load_generator(name, lora_rank=lora_rank, lora_alpha=lora_alpha, dropout=dropout)
    source, target = loaded.source_tokenizer, loaded.target_tokenizer
    if domains:  # A rewrite is spaced as its source is.
        source, target = source.keeping_spaces(), target and target.keeping_spaces()
    return PretrainedGenerator(
        loaded.backbone,
        source,
        target,
        generation=json.dumps(loaded.generation),
        origin=os.fspath(name),
        chat=chat,
        max_length=max_length,
        max_source_length=max_source_length,
        domains=domains,
    )


@keras.saving.register_keras_serializable(package="tfseqgen")
class PretrainedGenerator(Generator):
    """What `from_pretrained` returns. It answers its inputs, and is greedy by default.

    It learns from `(sources, targets)`. A decoder-only one also learns from plain texts and, if it
    has a chat template, from conversations; `generate` takes those too.

    Attributes:
        origin: the name that it was loaded by.
    """

    default_batch_tokens = 512
    has_output_bias = False
    generate_function_type = IdsGenerateFunction
    backbone: GeneratorBackbone
    source_tokenizer: PretrainedTokenizer
    target_tokenizer: PretrainedTokenizer

    def __init__(
        self,
        backbone: GeneratorBackbone,
        source_tokenizer: PretrainedTokenizer,
        target_tokenizer: PretrainedTokenizer | None,
        *,
        generation: str,
        origin: str,
        chat: bool,
        max_length: int | None,
        max_source_length: int | None,
        domains: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        settings = json.loads(generation)
        names = checked_domains(domains)
        labels = DomainLabels(names, source_tokenizer, is_decoder_only=backbone.is_decoder_only)
        max_source_length, max_length = _limits(
            backbone, settings, max_source_length, max_length, labels.longest
        )
        target_tokenizer = target_tokenizer or source_tokenizer
        super().__init__(source_tokenizer, target_tokenizer, max_length=max_length, **kwargs)
        self.backbone = backbone
        self.origin = origin
        self.domains = names
        self._labels = labels
        self._generation_text = generation
        self.generation_rules = generation_rules(settings, backbone.id_map)
        self.text_inputs = PretrainedInputs(
            source_tokenizer=source_tokenizer,
            target_tokenizer=target_tokenizer,
            is_decoder_only=backbone.is_decoder_only,
            max_source_length=max_source_length,
            max_length=max_length,
            chat=bool(chat),
        )
        self.text_inputs.source_rows(["?"])  # A missing or faulty chat template shows now.
        self.built = True

    @property
    def max_source_length(self) -> int:
        return self.text_inputs.max_source_length

    @property
    def continues_texts(self) -> bool:
        return self.backbone.is_decoder_only and not (self.text_inputs.chat or self.domains)

    @property
    def export_note(self) -> str:
        return export_note(self.text_inputs)

    def log_prob(
        self, sources: Any, targets: Texts | None = None, *, to: str | None = None
    ) -> np.ndarray:
        """log P(target | source) for each pair, over the target's tokens and one end token.

        A decoder-only model also takes plain texts, or conversations for the assistant's turns.
        """
        examples = self._with_targets(self.read_examples(sources, targets))
        domains = np.full(len(examples), self.domain_index(to))
        if self.domains and isinstance(examples, Pairs):
            examples = DomainPairs(examples.sources, examples.targets, domains)
        return self._log_probs(examples)

    def save_adapters(self, folder: PathLike) -> None:
        """The LoRA adapters alone, in PEFT's format."""
        base = self.origin.removeprefix(HUB_PREFIX).partition("@")[0]
        peft.save_adapters(self.backbone, folder, base)

    def load_adapters(self, folder: PathLike) -> None:
        """Those that `save_adapters` or PEFT wrote, in place of its own."""
        peft.load_adapters(self.backbone, folder)

    def frozen_copy(self) -> Self:
        """The model as it is now. With LoRA it shares the frozen weights, and copies no more."""
        tokenizers = self.source_tokenizer, self.target_tokenizer
        copy = type(self)(
            self.backbone.snapshot(), *tokenizers, name="reference", **self._settings()
        )
        copy.trainable = False
        return copy

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        if self.domains and y is None and isinstance(x, Mapping):
            return domain_pairs(x, self.domain_index)
        if holds_conversations(x):
            return Conversations(x) if y is None else Pairs(self._as_inputs(x), y)
        return super().read_examples(x, y)

    def use_chat_template(self) -> bool:
        """From now on, as with `chat=True`, if it has one. Returns whether it has."""
        if has_one := self.source_tokenizer.has_chat_template:
            self.text_inputs = dataclasses.replace(self.text_inputs, chat=True)
        return has_one

    def split_into_turns(self, examples: Conversations) -> Examples:
        return examples.turns(self.text_inputs.prompt)

    def make_batches(
        self, examples: Examples, batch_tokens: int, batch_size: int | None, *, training: bool
    ) -> BatchSource:
        examples = self._with_targets(examples)
        return super().make_batches(examples, batch_tokens, batch_size, training=training)

    def encode_examples(self, examples: Examples) -> Columns:
        if isinstance(examples, Conversations):
            return with_domains(self.text_inputs.conversations(examples), examples, self.domains)
        if isinstance(examples, PlainTexts):
            examples = self._with_targets(examples)
        return with_domains(super().encode_examples(examples), examples, self.domains)

    def encode_sources(self, texts: Sequence[str], name: str = "source") -> Column:
        return self.text_inputs.sources(texts, name)

    def encode_targets(
        self, texts: Sequence[str], sources: Sequence[str], name: str = "target"
    ) -> Column:
        return self.text_inputs.targets(texts, name)

    def encode_corpus(self, texts: Sequence[str]) -> Column:
        return self.text_inputs.targets(texts, "text")

    def encode_prefix(self, text: str) -> list[int]:
        before = [] if self.backbone.is_decoder_only else self.target_tokenizer.before
        return [*before, *self.target_tokenizer.encode([text])[0]]

    def get_config(self) -> dict[str, Any]:
        source, target = map(keras.saving.serialize_keras_object, self.tokenizers())
        return {
            **super().get_config(),
            **self._settings(),
            "source_tokenizer": source,
            "target_tokenizer": None if self.shares_vocabulary else target,
        }

    def _export_saved_model(self, function: Any, domain: int, path: PathLike) -> None:
        export_pretrained(function, domain, path)

    def _export_to_transformers(self, path: PathLike) -> None:
        generation = json.loads(self._generation_text)
        export_to_transformers(self.backbone, self.source_tokenizer, generation, path)

    def _settings(self) -> dict[str, Any]:
        return {
            "generation": self._generation_text,
            "origin": self.origin,
            "chat": self.text_inputs.chat,
            "max_length": self.max_length,
            "max_source_length": self.max_source_length,
            "domains": list(self.domains),
        }

    def _with_targets(self, examples: Examples) -> Examples:
        """One sequence of texts is for a decoder-only model to write from nothing."""
        if not isinstance(examples, Prompts | PlainTexts):
            return examples
        if not self.backbone.is_decoder_only:
            raise InputError("a pretrained encoder-decoder needs targets as well as sources")
        return Pairs([RenderedPrompt()] * len(examples), examples.inputs)

    def _as_inputs(self, inputs: Any) -> Sequence[str]:
        if holds_conversations(inputs):
            inputs = Conversations(inputs)
        if isinstance(inputs, Conversations):
            return [self.text_inputs.prompt(messages) for messages in inputs.conversations]
        return super()._as_inputs(inputs)

    def _learned_ids(self, batch: Batch) -> tf.Tensor:
        return batch.get("learned_ids", batch["target_ids"])

    def _batch_log_probs(self, batch: Batch, *, training: bool = False) -> tf.Tensor:
        hidden, head_state = self._decode(self.condition(batch), batch["target_ids"], training)
        return self._output(True).log_probs(hidden, head_state, self._learned_ids(batch), 1.0)

    # A decoder-only checkpoint has no token between a prompt and its completion. So the prompt's
    # last token is the first input, where other models have the start token.

    def _start(self, condition: Condition, *, training: bool) -> tuple[State, HeadState]:
        condition = self._labels.added_to(condition)
        if not self.backbone.is_decoder_only:
            return super()._start(condition, training=training)
        state = self.backbone.start(condition.count, condition.ids, training=training)
        state = self.backbone.without_last_token(state)
        first = tf.gather(condition.ids, state["prompt_length"], batch_dims=1)
        return condition.spread((state, {"first_input": first}))

    def _first_history(self, condition: Condition) -> tf.Tensor:
        """As Transformers has it: the prompt, or else the decoder's start token."""
        if not self.backbone.is_decoder_only:
            id_map = self.backbone.id_map
            return tf.fill([condition.rows, 1], int(id_map.ours(id_map.start)))
        if self.domains:  # A rewrite may repeat its source.
            return super()._first_history(condition)
        lengths = tf.math.count_nonzero(condition.ids, axis=1, dtype=tf.int32)
        # Reversed within each row and then as a whole, which moves the padding to the left.
        return tf.reverse(tf.reverse_sequence(condition.ids, lengths, 1), [1])

    def _embed_outputs(self, ids: tf.Tensor, head_state: HeadState) -> tf.Tensor:
        if "first_input" in head_state:
            first = head_state["first_input"]
            if ids.shape.rank == 2:  # A whole output, and not one step.
                first = first[:, None]
            ids = tf.where(tf.equal(ids, START_ID), first, ids)
        return self.backbone.embed(ids)

    def _decode(
        self, source_ids: Condition | tf.Tensor, target_ids: tf.Tensor, training: bool
    ) -> tuple[tf.Tensor, HeadState]:
        condition = self._as_condition(source_ids, target_ids)
        if not self.backbone.is_decoder_only or condition.repeats is not None:
            return super()._decode(condition, target_ids, training)
        # With a prompt for each target, one pass over both has half as many matrix products.
        prompts = self._labels.added_to(condition).ids
        is_read = tf.not_equal(target_ids[:, 1:], PADDING_ID)
        ids = tf.concat([prompts, tf.where(is_read, target_ids[:, :-1], PADDING_ID)], axis=1)
        mask = tf.not_equal(ids, PADDING_ID)
        hidden = self.backbone.decode({}, self.backbone.embed(ids), mask, training=training)
        last = tf.math.count_nonzero(prompts, axis=1, dtype=tf.int32) - 1
        is_last = tf.one_hot(last, tf.shape(prompts)[1])[:, None]
        of_prompts, of_targets = tf.split(hidden, [tf.shape(prompts)[1], -1], axis=1)
        hidden = tf.concat([is_last @ of_prompts, of_targets], axis=1)
        return tf.ensure_shape(hidden, [None, None, self.backbone.width]), {}

    def _output(self, allow_unknown: bool) -> PretrainedOutput:  # type: ignore[override]
        backbone = self.backbone
        scale = backbone.architecture.output_scale
        return PretrainedOutput(
            backbone.output_table(), backbone.output_bias(), scale, backbone.id_map
        )


def _limits(
    backbone: GeneratorBackbone,
    generation: dict[str, Any],
    max_source_length: int | None,
    max_length: int | None,
    label_length: int,
) -> tuple[int, int]:
    positions, is_shared = backbone.architecture.max_positions, backbone.is_decoder_only
    if max_length is None:
        max_length = generation.get("max_new_tokens")
    if max_length is None and not is_shared:
        whole = generation.get("max_length", _OLD_DEFAULT_LENGTH)
        max_length = None if whole == _OLD_DEFAULT_LENGTH else min(whole - 1, positions)
    if max_length is None:
        max_length = min(_USUAL_MAX_LENGTH, positions // 2 if is_shared else positions)
    room = positions - require_count("max_length", max_length) if is_shared else positions
    room -= label_length
    is_bounded = backbone.architecture.positions != "relative"
    if is_bounded and (room < 1 or max_length > positions):
        raise InputError(
            f"max_length {max_length} is too long for a model of {positions} positions"
        )
    if max_source_length is None:
        max_source_length = min(room, MAX_LENGTH)
    if require_count("max_source_length", max_source_length) > MAX_LENGTH:
        raise InputError(f"max_source_length can be at most {MAX_LENGTH}, not {max_source_length}")
    if is_bounded and max_source_length > room:
        each = "a prompt and its completion together" if is_shared else "each side"
        raise InputError(
            f"max_source_length {max_source_length} and max_length {max_length} are too long: "
            f"the model has {positions} positions for {each}"
        )
    return max_source_length, max_length
