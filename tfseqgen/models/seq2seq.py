from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import layers
from tfseqgen.engine.inputs import Corpus, as_corpus
from tfseqgen.errors import InputError
from tfseqgen.layers.architectures import make_encoder
from tfseqgen.models.generator import Generator, check_tokenizer
from tfseqgen.text import END_ID, PADDING_ID, Tokenizer
from tfseqgen.text.batching import Batches, Column, terminate
from tfseqgen.text.texts import Texts


@keras.saving.register_keras_serializable(package="tfseqgen")
class Seq2Seq(Generator):
    """Writes a target text for a source text: a translator, a chatbot, a summariser.

    >>> from tfseqgen.text import WordTokenizer
    >>> sources, targets = ["one", "two"], ["un", "deux"]
    >>> model = Seq2Seq(WordTokenizer.from_texts(sources + targets), width=32)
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
            self.source_embedding = layers.TokenEmbedding(
                source_tokenizer.vocabulary_size, width, name="source_embedding"
            )
        depth = usual_depth if encoder_depth is None else encoder_depth
        self.encoder = make_encoder(architecture, width, depth, heads, dropout)
        self.built = True

    def log_prob(self, sources: Texts, targets: Texts) -> np.ndarray:
        """log P(target | source) for each pair, the end token included."""
        return self._log_probs(as_corpus(sources, targets))

    def encode(self, source_ids: tf.Tensor, *, training: bool = False) -> dict[str, tf.Tensor]:
        embedding = self.target_embedding if self.shares_vocabulary else self.source_embedding
        mask = tf.not_equal(source_ids, PADDING_ID)
        memory = self.encoder(embedding(source_ids), mask=mask, training=training)
        return {"memory": memory, "memory_mask": mask}

    def read_inputs(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.Tensor]:
        ids = self.source_tokenizer.encode_tensor(texts, approximate=True)
        lengths = ids.row_lengths()
        # A blank line stays blank: its output must begin with the end token.
        blank = tf.cast(tf.equal(lengths, 0), lengths.dtype)
        ends = tf.fill([tf.reduce_sum(blank)], END_ID)
        prefixes = tf.RaggedTensor.from_row_lengths(ends, blank, validate=False)
        return terminate(ids, self.max_length), prefixes, lengths

    def tokenizers(self) -> list[Tokenizer]:
        return [self.source_tokenizer, self.target_tokenizer]

    def encode_corpus(self, corpus: Corpus) -> dict[str, Column]:
        sides = zip(("source", "target"), corpus, self.tokenizers(), strict=True)
        return {
            name: Column.encode(name, texts, tokenizer, self.max_length)
            for name, texts, tokenizer in sides
            if texts is not None
        }

    def make_batches(self, corpus: Corpus, *sizes: Any, **settings: Any) -> Batches:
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
        }
