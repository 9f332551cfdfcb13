"""What a generator changes in itself before training, so that it can learn a corpus whole."""

import copy
import json
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import Examples, Pairs, Preferences, Prompts, TwoCorpora
from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.data.texts import spread
from tfseqgen.engine import keras_hooks
from tfseqgen.errors import InputError, InputWarning
from tfseqgen.generation import growth
from tfseqgen.generation.heads.head import Head
from tfseqgen.generation.json_form import key_order_of, with_one_form
from tfseqgen.generation.lengths import (
    Lengths,
    Limits,
    highest_limits,
    needed_limits,
    with_short_histories,
    without_long,
)
from tfseqgen.generation.preprocessors.preprocessor import Preprocessor
from tfseqgen.generation.token_model import TokenModel
from tfseqgen.networks.backbone import Backbone
from tfseqgen.ops.graphs import eagerly
from tfseqgen.pretrained import trimming
from tfseqgen.pretrained.codecs import Files
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.pretrained.tokenizer_growth import Tokenizers, is_edited
from tfseqgen.storage import PathLike

_PROBED_TARGETS = 1000
_PROBED_PAIRS = 64
_BEARABLE_RISE = 1.1  # Of the loss, by new tokens that are yet to be trained.


class Adaptation(TokenModel):
    """The part of `Generator` whose vocabulary and limits of length follow its corpus.

    Attributes:
        corpus: the digest of the texts that it was last adapted to, if that is known.
        adapts: False only while a checkpoint of a release that adapted less is being opened.
    """

    corpus: str | None
    adapts = True
    # The `_reading_of` texts that are known to fit, which spares another count of their tokens.
    _fitting_reading: str | None = None

    def adapt(self, examples: Examples, *, verbose: int | str = "auto") -> None:
        """Make the model ready for a corpus, in place, as `fit` does first.

        A trained model gains the tokens that it lacks, and a decoder-only checkpoint a separator if
        prompts would run into their targets. The limits of length rise to hold every example that
        the model has positions for. A second call changes nothing.
        """
        if not len(examples):
            return
        earlier = self.system_prompt
        self.note_conversations(examples)
        if verbose and self.system_prompt != earlier:
            print(f"The model's system prompt is now {self.system_prompt!r:.80}.", file=sys.stderr)
        examples = self._noting_json(examples)
        sides = self._sides_of(examples)
        corpus = growth.corpus_digest(sides)
        if not self.adapts:
            self.corpus = corpus
            return
        is_later = self.backbone.is_trained and self.corpus not in (None, corpus)
        if not isinstance(examples, Prompts):  # Those give the model nothing to write.
            if self._is_pretrained and self.corpus != corpus:
                self._grow_checkpoint(examples, sides, verbose)
            elif is_later and self.backbone.can_grow:
                grown = self.preprocessor.grown(sides, adds_words=False)
                if not isinstance(examples, TwoCorpora):
                    with_words = self.preprocessor.grown(sides)
                    grown = with_words if self._can_take_words(sides, grown, with_words) else grown
                self._take(grown, verbose)
            elif is_later:
                self._warn_of_unknown_targets(sides[-1])
            self.corpus = corpus
        is_free = is_later and not isinstance(examples, Prompts)
        self._make_room(examples, () if is_free else self.preprocessor.fixed_limits)

    def note_conversations(self, examples: Examples) -> None:
        """Take the examples' system prompt, and turn on the chat template, as `adapt` does."""
        if len(examples) and (self.adapts or self._is_pretrained):
            self.preprocessor.note_conversations(examples)

    def make_room(self, examples: Examples) -> None:
        """Raise the limits of length as `adapt` does, for examples that are only to be scored."""
        if self.adapts and len(examples):
            examples = with_one_form(examples, self.preprocessor.key_order)
            self._make_room(examples, self.preprocessor.fixed_limits)

    def within_limits(self, examples: Examples) -> Examples:
        """Return the examples that the model can read and write whole, as it is to learn them.

        JSON takes the model's one form, and a prompt's history loses its oldest turns to fit. A
        warning counts the examples that are left out, and if none is left, that is an `InputError`.
        """
        if not (self.adapts and len(examples)):
            return examples
        examples = with_one_form(examples, self.preprocessor.key_order)
        if self._fitting_reading == self._reading_of(examples):
            return examples
        limits = Limits.of(self.preprocessor, self.backbone)
        examples = with_short_histories(examples, self.preprocessor, limits)
        return without_long(examples, Lengths.of(examples, self.preprocessor), limits)

    def grow(self, examples: Examples) -> None:
        """Add the examples' tokens and room for them, in place, even to an untrained model."""
        examples = self._noting_json(examples)
        sides = self._sides_of(examples)
        if self._is_pretrained:
            self._grow_checkpoint(examples, sides, verbose=0)
        else:
            self._take(self.preprocessor.grown(sides), verbose=0)
        self._make_room(examples, fixed=())

    def trim_vocabulary(self, x: Any, y: Any = None, *, verbose: int | str = "auto") -> None:
        """Drop the tokens of a pretrained model that these examples do not use, in place.

        The examples, which are as for `fit`, keep their tokens. Any other text is read and written
        in smaller pieces. Each step then takes less time and memory, and the model is smaller.
        """
        trimming.check_trimmable(self.source_tokenizer)
        examples = self.read_examples(x, y)
        if not len(examples):
            raise InputError("there are no examples to trim the vocabulary to")
        self.adapt(examples, verbose=verbose)
        examples = with_one_form(examples, self.preprocessor.key_order)
        old: Any = self.preprocessor
        backbone: Any = self.backbone
        with self.distribute_strategy.scope():
            new = trimming.trimmed(
                old.source_tokenizer, old.generation, backbone, old.used_rows(examples)
            )
        preprocessor = type(old)(
            new.tokenizer, **old.settings() | {"generation": json.dumps(new.generation)}
        )
        self.take_parts(preprocessor, new.backbone, self.head)
        if verbose:
            sizes = map(growth.count_tokens, (old, preprocessor))
            print(
                "The vocabulary is trimmed from {:,} tokens to {:,}.".format(*sizes),
                file=sys.stderr,
            )

    def read_as(self, other: "Adaptation") -> None:
        """Take the tokenizer of a pretrained model that has this one's tokens, and perhaps more."""
        preprocessor: Any = self.preprocessor
        old = Tokenizers(preprocessor.source_tokenizer, preprocessor.target_tokenizer)
        files = getattr(other.source_tokenizer, "files", {})
        self._take(preprocessor.with_tokenizers(old.with_files(files)), verbose=0)

    def take_parts(self, preprocessor: Preprocessor, backbone: Backbone, head: Head) -> None:
        """Go on with these parts. With new weights, the optimizer starts afresh."""
        self.preprocessor = preprocessor
        if backbone is not self.backbone:
            # In this order, which the optimizer's stored state follows.
            keras_hooks.replace_sublayer(self, "backbone", backbone)
            if head is not self.head:
                keras_hooks.replace_sublayer(self, "head", head)
            if self.compiled:
                self.restart_optimizer()
        self.forget_graphs()

    def forget_graphs(self) -> None:
        """Drop the graphs that were traced from the model's parts."""
        raise NotImplementedError

    @property
    def _is_pretrained(self) -> bool:
        return isinstance(self.backbone, GeneratorBackbone)

    def _noting_json(self, examples: Examples) -> Examples:
        """Take the order of any JSON targets' keys, and return the examples in that one form."""
        if not self.adapts:
            return examples
        key_order = key_order_of(examples, self.preprocessor.key_order)
        if key_order != self.preprocessor.key_order:
            self.preprocessor = copy.copy(self.preprocessor)  # A frozen reference may share it.
            self.preprocessor.key_order = key_order
            self.forget_graphs()
        return with_one_form(examples, key_order)

    def _sides_of(self, examples: Examples) -> list[Sequence[str]]:
        if isinstance(examples, Conversations):
            examples = examples.turns(longest_history=0)  # Each message once, and not squared.
        return growth.sides_of(examples)

    def _can_take_words(
        self: Any, sides: Sequence[Sequence[str]], spelling: Preprocessor, with_words: Preprocessor
    ) -> bool:
        """Return False if new tokens would replace words that the model already spells well."""
        if growth.count_tokens(with_words) == growth.count_tokens(spelling):
            return True
        probes = [spread(texts, _PROBED_PAIRS) for texts in sides]
        tokenizers = spelling.source_tokenizer, spelling.target_tokenizer
        for tokenizer, texts in zip(tokenizers[-len(probes) :], probes, strict=True):
            if any(UNKNOWN_ID in ids for ids in tokenizer.encode(texts)):
                return True

        def nats(preprocessor: Preprocessor) -> float:
            trial = self.copy()
            trial._take(preprocessor, verbose=0)
            with eagerly(), warnings.catch_warnings(action="ignore", category=InputWarning):
                return float(-trial.log_prob(*probes).sum())

        return nats(with_words) <= _BEARABLE_RISE * nats(spelling)

    def _grow_checkpoint(
        self, examples: Examples, sides: Sequence[Sequence[str]], verbose: int | str
    ) -> None:
        preprocessor: Any = self.preprocessor.grown(sides)
        if isinstance(examples, Pairs | Preferences):
            preprocessor = preprocessor.separating(*sides)
        if verbose and preprocessor.continues_texts != self.continues_texts:
            print("A line break now ends each prompt, and the model adds it.", file=sys.stderr)
        self._take(preprocessor, verbose)

    def _take_tokenizer(self, files: Files | None, folder: PathLike) -> None:
        """Read as some adapters did, whose files these are, or None for the checkpoint's own."""
        preprocessor: Any = self.preprocessor
        old = Tokenizers(preprocessor.source_tokenizer, preprocessor.target_tokenizer)
        if is_edited(old.source.files) and files != old.source.files:
            raise InputError(
                f"{folder}: these adapters were trained with another tokenizer than this model "
                "now has: load them into a new one from from_pretrained"
            )
        if files is not None:
            self._take(preprocessor.with_tokenizers(old.with_files(files)), verbose=0)

    def _take(self, preprocessor: Preprocessor, verbose: int | str) -> None:
        """Read and write by a grown preprocessor."""
        added = growth.count_tokens(preprocessor) - growth.count_tokens(self.preprocessor)
        with self.distribute_strategy.scope():
            backbone, head = growth.grown_parts(self, preprocessor)
        self.take_parts(preprocessor, backbone, head)
        if verbose and added:
            total = growth.count_tokens(preprocessor)
            print(f"The vocabulary grows by {added} tokens, to {total}.", file=sys.stderr)

    def _make_room(self, examples: Examples, fixed: Sequence[str]) -> None:
        """Raise the limits that are not `fixed`."""
        if self._fitting_reading == self._reading_of(examples):
            return
        highest = highest_limits(self.preprocessor, self.backbone, fixed)
        shorter = with_short_histories(examples, self.preprocessor, highest)
        lengths = Lengths.of(shorter, self.preprocessor)
        if self._is_pretrained or self.backbone.can_grow:  # A user's own may have fixed positions.
            roomy = self._with_room(lengths, fixed)
            if roomy is not self.preprocessor:
                self.preprocessor = roomy
                if self.head.copies:
                    self.head.max_length = self.max_length
                    self._reset_graphs()
                self.forget_graphs()
        fits = Limits.of(self.preprocessor, self.backbone).allow(lengths)
        if shorter is examples and fits.all():
            self._fitting_reading = self._reading_of(examples)

    def _reading_of(self, examples: Examples) -> str:
        """Return a key for the texts, and for all that their lengths and limits depend on."""
        corpus = growth.corpus_digest(self._sides_of(examples))
        sizes = [tokenizer.vocabulary_size for tokenizer in self.tokenizers()]
        return repr((type(examples), corpus, sizes, self.preprocessor.settings()))

    def _with_room(self, lengths: Lengths, fixed: Sequence[str]) -> Preprocessor:
        limits = needed_limits(lengths, self.preprocessor, self.backbone, fixed)
        if limits == (self.max_source_length, self.max_length):
            return self.preprocessor
        roomy = copy.copy(self.preprocessor)  # A frozen reference may share the model's.
        roomy.set_limits(*limits, self.backbone.max_positions)
        return roomy

    def _reader_of_whole(self, examples: Examples) -> Preprocessor:
        """Return what encodes examples to score: a checkpoint's default limits do not cut those."""
        if not self._is_pretrained:
            return self.preprocessor
        lengths = Lengths.of(examples, self.preprocessor)
        return self._with_room(lengths, self.preprocessor.fixed_limits)

    def _warn_of_unknown_targets(self, targets: Sequence[str]) -> None:
        rows = self.target_tokenizer.encode(targets[:: len(targets) // _PROBED_TARGETS + 1])
        if any(UNKNOWN_ID in ids for ids in rows):
            message = "the targets have words that the model lacks, and its backbone cannot grow"
            warnings.warn(message, InputWarning, stacklevel=2)
