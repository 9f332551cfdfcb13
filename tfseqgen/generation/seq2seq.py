import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.engine.inputs import Corpus, as_corpus, as_validation_corpus
from tfseqgen.errors import InputError
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.output import CopyingOutput, Encoded, Output
from tfseqgen.generation.pointer import Pointer
from tfseqgen.networks.architectures import make_encoder
from tfseqgen.networks.token_embedding import TokenEmbedding
from tfseqgen.text import END_ID, PADDING_ID, UNKNOWN_ID, Lines, Tokenizer, copying
from tfseqgen.text.batching import BatchSource, Column, Numbers, terminate
from tfseqgen.text.texts import Texts, as_texts
from tfseqgen.text.tokenizer import check_tokenizer, chunks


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
        **kwargs: Any,
    ) -> None:
        usual_depth = 2 if architecture == "transformer" else 1
        super().__init__(
            source_tokenizer if target_tokenizer is None else target_tokenizer,
            architecture=architecture,
            width=width,
            depth=usual_depth if decoder_depth is None else decoder_depth,
            heads=heads,
            dropout=dropout,
            max_length=max_length,
            reads_memory=True,
            **kwargs,
        )
        self.source_tokenizer = check_tokenizer(source_tokenizer)
        self.shares_vocabulary = self.source_tokenizer is self.target_tokenizer
        if not self.shares_vocabulary:
            self.source_embedding = TokenEmbedding(
                source_tokenizer.vocabulary_size, width, name="source_embedding"
            )
        depth = usual_depth if encoder_depth is None else encoder_depth
        self.encoder = make_encoder(architecture, width, depth, heads, dropout)
        self.domains, self.copies = _check_domains(domains), bool(copy)
        if self.domains:
            count = len(self.domains)
            self.domain_embedding = TokenEmbedding(count, width, name="domain_embedding")
        if self.copies:
            if not self.shares_vocabulary:
                raise InputError("to copy, a model needs one tokenizer, made from both sides")
            self.pointer = Pointer(width, name="pointer")
        self.built = True

    def log_prob(self, sources: Texts, targets: Texts, *, to: str | None = None) -> np.ndarray:
        """log P(target | source) for each pair, the end token included."""
        corpus = as_corpus(sources, targets)
        return self._log_probs((*corpus, [self.domain_index(to)] * len(corpus[0])))

    def encode(self, source_ids: tf.Tensor, *, training: bool = False) -> Encoded:
        encoded: Encoded = {}
        if self.domains:  # Only the decoder is told, so the encoder's states serve every domain.
            encoded["domain"], source_ids = source_ids[:, 0], source_ids[:, 1:]
        embedding = self.target_embedding if self.shares_vocabulary else self.source_embedding
        mask = tf.not_equal(source_ids, PADDING_ID)
        memory = self.encoder(embedding(self._known(source_ids)), mask=mask, training=training)
        if self.copies:
            encoded["copyable"] = (memory, source_ids)
        return {**encoded, "memory": memory, "memory_mask": mask}

    def read_inputs(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.Tensor]:
        ids = self._source_ids(texts)
        lengths = ids.row_lengths()
        # A blank line stays blank: its output must begin with the end token.
        blank = tf.cast(tf.equal(lengths, 0), lengths.dtype)
        ends = tf.fill([tf.reduce_sum(blank)], END_ID)
        prefixes = tf.RaggedTensor.from_row_lengths(ends, blank, validate=False)
        return terminate(ids, self.max_length), prefixes, lengths

    def tokenizers(self) -> list[Tokenizer]:
        return [self.source_tokenizer, self.target_tokenizer]

    def read_corpus(self, x: Any, y: Any = None) -> Corpus:
        if y is not None or not isinstance(x, Mapping):
            return as_corpus(x, y)
        corpora = {name: as_validation_corpus(pairs, as_corpus) for name, pairs in x.items()}
        for name, (_, targets) in corpora.items():
            if targets is None:
                raise InputError(f"{name} needs (sources, targets); a Trainer learns without pairs")
        sides = ([corpus[side] for corpus in corpora.values()] for side in (0, 1))
        sizes = [len(sources) for sources, _ in corpora.values()]
        domains = np.repeat([*map(self.domain_index, corpora)], sizes)
        return *(Lines(itertools.chain(*side)) for side in sides), domains

    def encode_corpus(self, corpus: Corpus) -> dict[str, Any]:
        sources, targets, *domains = corpus
        columns: dict[str, Any] = {"source": self.encode_sources(sources)}
        if targets is not None:
            columns["target"] = self.encode_targets(targets, sources)
        if self.domains:
            indices = domains[0] if domains else [self.domain_index(None)] * len(sources)
            columns["domain"] = Numbers(np.array(indices, np.int32))
        return columns

    def encode_sources(self, texts: Sequence[str], name: str = "source") -> Column:
        return Column.collect(name, texts, map(self._source_ids, chunks(texts)), self.max_length)

    def encode_targets(
        self, texts: Sequence[str], sources: Sequence[str], name: str = "target"
    ) -> Column:
        if not self.copies:
            return super().encode_targets(texts, sources, name)
        pairs = zip(chunks(texts), chunks(sources), strict=True)
        parts = (copying.encode_target(self.target_tokenizer, *pair) for pair in pairs)
        return Column.collect(name, texts, parts, self.max_length)

    def make_batches(self, corpus: Corpus, *sizes: Any, **settings: Any) -> BatchSource:
        if corpus[1] is None:
            raise InputError("a Seq2Seq needs targets as well as sources")
        return super().make_batches(corpus, *sizes, **settings)

    def get_config(self) -> dict[str, Any]:
        source, target = map(keras.saving.serialize_keras_object, self.tokenizers())
        return {
            **super().get_config(),
            "source_tokenizer": source,
            "target_tokenizer": None if self.shares_vocabulary else target,
            "encoder_depth": self.encoder.depth,
            "decoder_depth": self.decoder.depth,
            "domains": list(self.domains),
            "copy": self.copies,
        }

    def _source_ids(self, texts: tf.Tensor) -> tf.RaggedTensor:
        if self.copies:
            return copying.encode_source(self.source_tokenizer, texts)
        return self.source_tokenizer.encode_tensor(texts, approximate=True)

    def _known(self, ids: tf.Tensor) -> tf.Tensor:
        size = self.target_tokenizer.vocabulary_size
        return tf.where(ids < size, ids, UNKNOWN_ID) if self.copies else ids

    def _embed_outputs(self, ids: tf.Tensor, encoded: Encoded) -> tf.Tensor:
        embedded = self.target_embedding(self._known(ids))
        if not self.domains:
            return embedded
        domains = encoded["domain"]
        return embedded + self.domain_embedding(
            domains[:, None] if ids.shape.rank == 2 else domains
        )

    def _output(self, allow_unknown: bool) -> Output:
        plain = super()._output(allow_unknown)
        if not self.copies:
            return plain
        return CopyingOutput(plain.table, plain.bias, self.pointer, self.max_length)


def _check_domains(domains: Sequence[str]) -> tuple[str, ...]:
    names = tuple(as_texts(domains, "domains"))
    if names and not (2 <= len(set(names)) == len(names) and all(map(str.strip, names))):
        raise InputError(f"domains must be two or more different names, not {names}")
    return names
