import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.batching import BatchSource, Columns
from tfseqgen.data.examples import DomainPairs, Examples, Pairs
from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.data.texts import Texts
from tfseqgen.engine.inputs import as_pairs
from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.condition import Condition
from tfseqgen.generation.domains import checked_domains, domain_pairs, with_domains
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.output import CopyingOutput, HeadState, Output
from tfseqgen.generation.pointer import Pointer
from tfseqgen.generation.usual_sources import UsualSources
from tfseqgen.networks.backbone import Backbone, State
from tfseqgen.networks.stack_backbones import StackBackbone, backbone_type
from tfseqgen.networks.token_embedding import TokenEmbedding
from tfseqgen.tokenizers import copying
from tfseqgen.tokenizers.column import Column
from tfseqgen.tokenizers.pass_through_tokenizer import PassThroughTokenizer
from tfseqgen.tokenizers.tokenizer import Tokenizer, chunks


@keras.saving.register_keras_serializable(package="tfseqgen")
class Seq2Seq(Generator):
    """Writes a target text for a source text: a translator, a chatbot, a summariser.

    >>> from tfseqgen.text import WordTokenizer
    >>> sources, targets = ["one", "two"], ["un", "deux"]
    >>> words = WordTokenizer.from_texts(sources + targets)
    >>> model = Seq2Seq(words, width=32, encoder_depth=1, decoder_depth=1)
    >>> model.compile()
    >>> _ = model.fit(sources, targets, epochs=60, verbose=0)
    >>> model.generate(["two", "", "one"])
    ['deux', '', 'un']

    Args:
        source_tokenizer: reads the sources.
        target_tokenizer: writes the targets. Without it, both sides share the first tokenizer and
            one table of embeddings.
        architecture: "transformer", or "recurrent" for LSTMs with attention.
        width: of the embeddings and of every layer.
        encoder_depth, decoder_depth: layers; by default 2 for a Transformer and 1 for LSTMs.
        max_length: the most tokens of a source or an output. Longer texts are cut, with a warning.
        domains: the names of the languages or styles that it can be told to write. `fit` then
            takes `{name: (sources, targets)}`, with the targets in the domain of that name.
        copy: lets it point at a word of the source, even one outside the vocabulary, instead of
            writing one. Both sides must share a tokenizer.
        backbone: a `layers.Backbone`, in place of the one that `architecture`, `width`, the depths,
            `heads` and `dropout` describe.
    """

    def __init__(
        self,
        source_tokenizer: Tokenizer,
        target_tokenizer: Tokenizer | None = None,
        *,
        architecture: str = "transformer",
        width: int = 128,
        encoder_depth: int | None = None,
        decoder_depth: int | None = None,
        heads: int = 4,
        dropout: float = 0.1,
        max_length: int = 256,
        domains: Sequence[str] = (),
        copy: bool = False,
        backbone: Backbone | None = None,
        **kwargs: Any,
    ) -> None:
        if target_tokenizer is None:
            target_tokenizer = source_tokenizer
        super().__init__(source_tokenizer, target_tokenizer, max_length=max_length, **kwargs)
        sizes: dict[str, Any] = {
            "width": width,
            "encoder_depth": encoder_depth,
            "decoder_depth": decoder_depth,
            "heads": heads,
            "dropout": dropout,
        }
        if backbone is not None:
            self._use_given(backbone, Seq2Seq.__init__, {"architecture": architecture, **sizes})
        else:
            if encoder_depth is not None:
                require_count("depth", encoder_depth)
            if not self.shares_vocabulary:
                sizes["source_vocabulary_size"] = source_tokenizer.vocabulary_size
            built = backbone_type(architecture)(target_tokenizer.vocabulary_size, **sizes)
            self._use_built(built, ("target_embedding", "decoder", "source_embedding", "encoder"))

        self.domains = checked_domains(domains)
        if self.domains:
            self.domain_embedding = TokenEmbedding(
                len(self.domains), self.backbone.width, name="domain_embedding"
            )
        self.copies = bool(copy)
        if self.copies:
            if not self.shares_vocabulary:
                raise InputError("to copy, a model needs one tokenizer, made from both sides")
            self.require_encoder("copying")
            self.pointer = Pointer(self.backbone.width, name="pointer")
        if self._pass_through and (self.copies or not self.shares_vocabulary):
            raise InputError("a PassThroughTokenizer serves both sides, and cannot go with copy")
        self.built = True

    def log_prob(self, sources: Texts, targets: Texts, *, to: str | None = None) -> np.ndarray:
        """log P(target | source) for each pair, the end token included."""
        pairs = as_pairs(sources, targets, needed_by="log_prob")
        domains = np.full(len(pairs), self.domain_index(to))
        return self._log_probs(DomainPairs(pairs.sources, pairs.targets, domains))

    def require_encoder(self, needed_by: str) -> None:
        if not (isinstance(self.backbone, StackBackbone) and self.backbone.encoder_depth):
            raise InputError(
                f"{needed_by} needs the encoder of a TransformerBackbone or a RecurrentBackbone"
            )

    def encoder_states(self, source_ids: tf.Tensor, *, training: bool = False) -> tf.Tensor:
        """[sources, length, width]. Only the decoder is told the domain, so these serve all."""
        return self.backbone.encode(self._known(source_ids), training=training)

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        if y is not None or not isinstance(x, Mapping):
            return super().read_examples(x, y)
        return domain_pairs(x, self.domain_index)

    def encode_examples(self, examples: Examples) -> Columns:
        return with_domains(super().encode_examples(examples), examples, self.domains)

    def encode_for_training(self, examples: Examples) -> Columns:
        if not (self._pass_through and isinstance(examples, Pairs)):
            return self.encode_examples(examples)
        tokenizer, columns = self._pass_through, {}
        sides = {"source": examples.sources, "target": examples.targets}
        for index, (name, texts) in enumerate(sides.items()):
            pairs = zip(*map(chunks, sides.values()), strict=True)
            parts = (tokenizer.encode_tensor(tokenizer.mask_to_learn(*x)[index]) for x in pairs)
            columns[name] = Column.collect(name, texts, parts, self.max_length)
        return with_domains(columns, examples, self.domains)

    def encode_targets(
        self, texts: Sequence[str], sources: Sequence[str], name: str = "target"
    ) -> Column:
        if not (self.copies or self._pass_through):
            return super().encode_targets(texts, sources, name)
        pairs = zip(chunks(texts), chunks(sources), strict=True)
        parts = itertools.starmap(self._target_ids, pairs)
        return Column.collect(name, texts, parts, self.max_length)

    def decode_outputs(self, ids: tf.Tensor, sources: tf.Tensor | None) -> tf.Tensor:
        outputs = self.target_tokenizer.decode_tensor(ids, sources=sources if self.copies else None)
        return self._pass_through.restore(outputs, sources) if self._pass_through else outputs

    def before_training(self, examples: Examples, batches: BatchSource) -> None:
        if isinstance(examples, Pairs):
            self.usual_sources = UsualSources.of(examples.sources, self.usual_sources)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        usual = config.pop("usual_sources", None)
        model = super().from_config(config)
        model.usual_sources = usual and UsualSources(**usual)
        return model

    def get_config(self) -> dict[str, Any]:
        source, target = map(keras.saving.serialize_keras_object, self.tokenizers())
        return {
            **super().get_config(),
            "source_tokenizer": source,
            "target_tokenizer": None if self.shares_vocabulary else target,
            "domains": list(self.domains),
            "copy": self.copies,
            "usual_sources": self.usual_sources and dataclasses.asdict(self.usual_sources),
        }

    @property
    def _pass_through(self) -> PassThroughTokenizer | None:
        tokenizer = self.source_tokenizer
        return tokenizer if isinstance(tokenizer, PassThroughTokenizer) else None

    def _source_ids(self, texts: tf.Tensor) -> tf.RaggedTensor:
        if self.copies:
            return copying.encode_source(self.source_tokenizer, texts)
        if self._pass_through:
            texts = self._pass_through.mask_sources(texts)
        return super()._source_ids(texts)

    def _target_ids(self, targets: tf.Tensor, sources: tf.Tensor) -> tf.RaggedTensor:
        if self._pass_through:
            return self._pass_through.encode_tensor(
                self._pass_through.mask_targets(targets, sources)
            )
        return copying.encode_target(self.target_tokenizer, targets, sources)

    def _known(self, ids: tf.Tensor) -> tf.Tensor:
        """A copied word outside the vocabulary has the unknown token's embedding."""
        size = self.target_tokenizer.vocabulary_size
        return tf.where(ids < size, ids, UNKNOWN_ID) if self.copies else ids

    def _start(self, condition: Condition, *, training: bool) -> tuple[State, HeadState]:
        head_state: HeadState = {}
        if self.domains:
            head_state["domain"] = condition.domains
        if self.copies:
            memory = self.encoder_states(condition.ids, training=training)
            state = self.backbone.start_from(memory, condition.ids)
            head_state["copyable"] = (memory, condition.ids)
        else:
            state = self.backbone.start(condition.count, condition.ids, training=training)
        return condition.spread((state, head_state))

    def _embed_outputs(self, ids: tf.Tensor, head_state: HeadState) -> tf.Tensor:
        embedded = self.backbone.embed(self._known(ids))
        if not self.domains:
            return embedded
        domains = head_state["domain"]
        if ids.shape.rank == 2:  # A whole output, and not one step.
            domains = domains[:, None]
        return embedded + self.domain_embedding(domains)

    def _output(self, allow_unknown: bool) -> Output:
        plain = super()._output(allow_unknown)
        if not self.copies:
            return plain
        return CopyingOutput(plain.table, plain.bias, self.pointer, self.max_length)
