from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Preferences, Prompts
from tfseqgen.errors import InputError, require_count
from tfseqgen.generation.preprocessors.preprocessor import Feed, Inputs, Preprocessor
from tfseqgen.tokenizers.column import Column


@keras.saving.register_keras_serializable(package="tfseqgen")
class PlainTextPreprocessor(Preprocessor):
    """Reads texts that have no source. An input to `generate` is the beginning of its output."""

    is_conditional = False
    reads_plain_texts = True

    def with_targets(self, examples: Examples) -> Examples:
        _refuse_sources(examples)
        return examples

    def as_inputs(self, inputs: Any) -> Sequence[str]:
        if isinstance(inputs, int | np.integer):
            return [""] * require_count("the number of texts", int(inputs), minimum=0)
        return super().as_inputs(inputs)

    def read(self, feed: Feed) -> Inputs:
        ids = self.target_tokenizer.encode_tensor(feed["text"])
        return Inputs(ids[:, :0], ids[:, : self.max_length], ids.row_lengths())

    def write(self, texts: tf.Tensor, prefixes: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        # The prompt comes back as it was written, even its unknown words.
        decode = self.target_tokenizer.decode_tensor
        prompts = self.target_tokenizer.spacing.unescape(self.target_tokenizer.normalized(texts))
        start = tf.strings.length(decode(prefixes[:, : tf.shape(ids)[1]]))
        return prompts + tf.strings.substr(decode(ids), start, -tf.ones_like(start))

    def _encode_sides(self, examples: Examples) -> dict[str, Column]:
        _refuse_sources(examples)
        if isinstance(examples, Preferences):
            return self._encode_choices(examples)
        if isinstance(examples, PlainTexts):
            return {"target": self.encode_targets(examples.texts, examples.texts, "text")}
        return super()._encode_sides(examples)


def _refuse_sources(examples: Examples) -> None:
    if isinstance(examples, Pairs | Prompts):
        raise InputError(
            f"this language model is for plain texts, and was given {examples.description}: "
            "make one with conditional=True (--decoder-only)"
        )
