from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import samplers
from tfseqgen.engine.inputs import Corpus, as_corpus
from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.generator import Generator
from tfseqgen.text import Tokenizer
from tfseqgen.text.batching import Column
from tfseqgen.text.normalization import normalize
from tfseqgen.text.texts import Texts


@keras.saving.register_keras_serializable(package="tfseqgen")
class LanguageModel(Generator):
    """Writes texts like those it was trained on, from nothing or on from a prompt.

    `generate` takes prompts, or a number of texts to write from nothing, and samples at random
    unless told otherwise. An output begins with its prompt.

    >>> from tfseqgen.text import WordTokenizer
    >>> texts = ["a dog barks", "a cat purrs"]
    >>> model = LanguageModel(WordTokenizer.from_texts(texts), width=32)
    >>> model.compile()
    >>> _ = model.fit(texts, epochs=60, verbose=0)
    >>> model.generate(["a cat"], sampler=samplers.Greedy())
    ['a cat purrs']

    The arguments are those of `Seq2Seq`.
    """

    default_sampler = samplers.Random()

    def __init__(
        self,
        tokenizer: Tokenizer,
        *,
        architecture: str = "transformer",
        width: int = 128,
        depth: int | None = None,
        heads: int = 4,
        dropout: float = 0.1,
        max_length: int = 256,
        **kwargs: Any,
    ) -> None:
        usual_depth = 2 if architecture == "transformer" else 1
        super().__init__(
            tokenizer,
            architecture=architecture,
            width=width,
            depth=usual_depth if depth is None else depth,
            heads=heads,
            dropout=dropout,
            max_length=max_length,
            reads_memory=False,
            **kwargs,
        )
        self.built = True

    def log_prob(self, texts: Texts) -> np.ndarray:
        """log P(text) for each text, the end token included."""
        return self._log_probs(as_corpus(texts))

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        """The logits [batch, length, vocabulary] of each token, from padded ids."""
        return self.logits(inputs[:, :0], inputs, training=training)

    def read_inputs(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.Tensor]:
        ids = self.target_tokenizer.encode_tensor(texts)
        return ids[:, :0], ids[:, : self.max_length], ids.row_lengths()

    def write_outputs(self, texts: tf.Tensor, prefixes: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        # The prompt comes back as it was written, even its unknown words.
        decode = self.target_tokenizer.decode_tensor
        prompts = normalize(texts, lowercase=self.target_tokenizer.lowercase)
        start = tf.strings.length(decode(prefixes[:, : tf.shape(ids)[1]]))
        return prompts + tf.strings.substr(decode(ids), start, -tf.ones_like(start))

    def encode_corpus(self, corpus: Corpus) -> dict[str, Column]:
        if corpus[1] is not None:
            raise InputError("a LanguageModel takes one sequence of texts; for pairs use Seq2Seq")
        return {"target": Column.encode("text", corpus[0], self.target_tokenizer, self.max_length)}

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "tokenizer": keras.saving.serialize_keras_object(self.target_tokenizer),
            "depth": self.decoder.depth,
        }

    def _as_inputs(self, inputs: Texts | int) -> Sequence[str]:
        if isinstance(inputs, int | np.integer):
            return [""] * require_count("the number of texts", inputs, minimum=0)
        return super()._as_inputs(inputs)
