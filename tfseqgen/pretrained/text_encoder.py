from collections.abc import Callable, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from tfseqgen.engine.text_model import TextModel
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone
from tfseqgen.pretrained.loading import load_encoder
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer
from tfseqgen.storage import PathLike
from tfseqgen.text.batching import Batches, Column
from tfseqgen.text.texts import Texts, as_sequence

TOKENS_PER_BATCH = 2048


@keras.saving.register_keras_serializable(package="tfseqgen")
class TextEncoder(TextModel):
    """A pretrained BERT, DistilBERT, RoBERTa or XLM-R, which turns texts into vectors."""

    def __init__(
        self, backbone: EncoderBackbone, tokenizer: PretrainedTokenizer, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.backbone = backbone
        self.tokenizer = tokenizer
        self._embed = AnyShape(lambda batch: self.call(batch["text_ids"]))
        self._states = AnyShape(lambda batch: backbone.token_states(batch["text_ids"])[0])
        self.built = True

    @classmethod
    def from_pretrained(cls, name: PathLike) -> Self:
        """From `hf://OWNER/NAME` or a Transformers folder."""
        return cls(*load_encoder(name))

    def embed(self, texts: Texts) -> np.ndarray:
        """[texts, width], by the checkpoint's sentence-transformers modules, or else the mean."""
        column = encode_for(self.backbone, self.tokenizer, as_sequence(texts))
        width = self.backbone.architecture.projection_width or self.backbone.width
        return np.array(_by_row(self._embed, column), np.float32).reshape(-1, width)

    def token_states(self, texts: Texts) -> list[np.ndarray]:
        """The last layer's states [tokens, width] of each text, special tokens included."""
        column = encode_for(self.backbone, self.tokenizer, as_sequence(texts))
        lengths = column.lengths + len(self.backbone.first)
        states = _by_row(self._states, column)
        return [each[:length].copy() for each, length in zip(states, lengths, strict=True)]

    def call(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        """`embed`, from padded ids that end with the end token."""
        return self.backbone.sentence_embeddings(ids, training=training)

    def get_config(self) -> dict[str, Any]:
        parts = {"backbone": self.backbone, "tokenizer": self.tokenizer}
        serialize = keras.saving.serialize_keras_object
        return {**super().get_config(), **{name: serialize(x) for name, x in parts.items()}}


def encode_for(backbone: EncoderBackbone, tokenizer: Any, texts: Sequence[str]) -> Column:
    """A text that is cut keeps its end token, as in Transformers."""
    limit = backbone.longest_text
    if backbone.pooling.max_length is not None:
        limit = min(limit, backbone.pooling.max_length - len(backbone.first))
    return Column.encode_ended("text", texts, tokenizer, limit)


def _by_row(function: Callable, column: Column) -> list[np.ndarray]:
    found: dict[int, np.ndarray] = {}
    if len(column.lengths):
        for rows in Batches({"text": column}, batch_tokens=TOKENS_PER_BATCH).plan():
            outputs = function({"text_ids": column.padded(rows)}).numpy()
            found.update(zip(rows.tolist(), outputs, strict=True))
    return [found[row] for row in range(len(found))]
