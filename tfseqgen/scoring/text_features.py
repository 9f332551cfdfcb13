"""The two ways in which a `TextClassifier` turns texts into the vectors that its head reads.

These are plain objects and not layers: the classifier owns their weights.
"""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from tfseqgen import optimizers
from tfseqgen.data.ids import PADDING_ID
from tfseqgen.ops.graphs import AnyShape
from tfseqgen.ops.rows import take_rows
from tfseqgen.pretrained.encoder_backbone import EncoderBackbone
from tfseqgen.pretrained.text_encoder import TOKENS_PER_BATCH, encode_for
from tfseqgen.tokenizers.column import Column
from tfseqgen.tokenizers.tokenizer import Tokenizer

_MAX_LENGTH = 4096
_LARGE_PRIME = 1_000_003


class WordPairFeatures:
    """The mean embedding of a text's words and hashed word pairs, as in fastText.

    Args:
        table: a row for each token, and then the buckets of the word pairs.
    """

    training_batch_tokens = 8000
    inference_batch_tokens = 100_000
    has_head = False

    def __init__(self, tokenizer: Tokenizer, table: keras.Variable) -> None:
        self._tokenizer = tokenizer
        self._table = table
        self.width = table.shape[1]

    def __call__(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        words = self._tokenizer.vocabulary_size
        ids = tf.cast(ids, tf.int64)
        previous = tf.pad(ids[:, :-1], [[0, 0], [1, 0]])
        pairs = words + (previous * _LARGE_PRIME + ids) % (self._table.shape[0] - words)
        vectors = take_rows(tf.convert_to_tensor(self._table), tf.concat([ids, pairs], axis=1))
        mask = tf.cast(tf.tile(ids > PADDING_ID, [1, 2]), vectors.dtype)[..., None]
        return tf.reduce_sum(vectors * mask, axis=1) / tf.reduce_sum(mask, axis=1)

    def encode(self, texts: Sequence[str]) -> Column:
        return Column.encode("text", texts, self._tokenizer, _MAX_LENGTH)

    def infer(self, ids: np.ndarray) -> tf.Tensor:
        """Return the features of padded ids. So few ops are not worth a trace."""
        return self(tf.constant(ids))

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return optimizers.Muon(0.02)


class EncoderFeatures:
    """A pretrained encoder's sentence embedding, or what its own classification head reads."""

    training_batch_tokens = 512
    inference_batch_tokens = TOKENS_PER_BATCH

    def __init__(self, tokenizer: Tokenizer, backbone: EncoderBackbone) -> None:
        self._tokenizer = tokenizer
        self._backbone = backbone
        self._graph = AnyShape(lambda batch: self(batch["text_ids"]))
        self.width = backbone.architecture.projection_width or backbone.width
        self.has_head = backbone.architecture.classes > 0

    def __call__(self, ids: tf.Tensor, training: bool = False) -> tf.Tensor:
        if self.has_head:
            return self._backbone.classifier_features(ids, training=training)
        return self._backbone.sentence_embeddings(ids, training=training)

    def encode(self, texts: Sequence[str]) -> Column:
        return encode_for(self._backbone, self._tokenizer, texts)

    def infer(self, ids: np.ndarray) -> tf.Tensor:
        """Return the features of padded ids, from a graph that is traced once."""
        return self._graph({"text_ids": ids})

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return self._backbone.default_optimizer("scoring")
