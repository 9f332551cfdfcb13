from typing import Any

import keras
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.networks.backbone import Backbone, State
from tfseqgen.networks.options import DROPOUT, HEADS, RECURRENT_DEPTH, WIDTH
from tfseqgen.networks.recurrent.decoder import RecurrentDecoder
from tfseqgen.networks.recurrent.encoder import RecurrentEncoder
from tfseqgen.networks.sizes import Sizes
from tfseqgen.networks.token_embedding import TokenEmbedding
from tfseqgen.ops.memory import require_memory

_MATRICES_PER_LAYER = 8  # Of width x width, at the least.


@keras.saving.register_keras_serializable(package="tfseqgen")
class RecurrentBackbone(Backbone):
    """New LSTMs with attention. The arguments mean what they do for `TransformerBackbone`."""

    can_grow = True

    def __init__(
        self,
        vocabulary_size: int,
        width: int = WIDTH,
        *,
        encoder_depth: int = RECURRENT_DEPTH,
        decoder_depth: int = RECURRENT_DEPTH,
        heads: int = HEADS,
        dropout: float = DROPOUT,
        source_vocabulary_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        sizes = Sizes(
            vocabulary_size=vocabulary_size,
            width=width,
            encoder_depth=encoder_depth,
            decoder_depth=decoder_depth,
            heads=heads,
            dropout=dropout,
            source_vocabulary_size=source_vocabulary_size,
        )
        rows = vocabulary_size + (source_vocabulary_size or 0)
        rows += _MATRICES_PER_LAYER * (encoder_depth + decoder_depth) * width
        require_memory(rows * width, f"a network of width {width}", copies=2)

        super().__init__(vocabulary_size, width, **kwargs)
        self.sizes = sizes
        self.has_encoder = encoder_depth > 0
        self.decoder = RecurrentDecoder(
            width,
            depth=decoder_depth,
            heads=heads,
            dropout=dropout,
            reads_memory=self.has_encoder,
            name="decoder",
        )
        self.source_embedding = None
        if source_vocabulary_size is not None:
            self.condition_vocabulary_size = source_vocabulary_size
            self.source_embedding = TokenEmbedding(
                source_vocabulary_size, width, name="source_embedding"
            )
        if self.has_encoder:
            self.encoder = RecurrentEncoder(
                width, depth=encoder_depth, dropout=dropout, name="encoder"
            )
        self.built = True

    def encode(self, condition: tf.Tensor, *, training: bool = False) -> tf.Tensor:
        """Return the encoder's states [rows, length, width]."""
        embedding = self.embedding if self.source_embedding is None else self.source_embedding
        mask = tf.not_equal(condition, PADDING_ID)
        return self.encoder(embedding(condition), mask=mask, training=training)

    def start_from(self, memory: tf.Tensor, condition: tf.Tensor) -> State:
        """Do what `start` does, for a head that has called `encode` itself."""
        mask = tf.not_equal(condition, PADDING_ID)
        return self.decoder.initial_state(tf.shape(memory)[0], memory, mask)

    def start(
        self, rows: tf.Tensor, condition: tf.Tensor | None, *, training: bool = False
    ) -> State:
        if condition is None:
            return self.decoder.initial_state(rows)
        if self.has_encoder:
            return self.start_from(self.encode(condition, training=training), condition)
        mask = tf.not_equal(condition, PADDING_ID)
        return self.decoder.read_prompt(self.embed(condition), mask, training)

    def decode(
        self, state: State, inputs: tf.Tensor, mask: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        return self.decoder.decode(state, inputs, mask, training)

    def step(self, state: State, inputs: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, State]:
        return self.decoder.step(inputs, position, state)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.sizes.as_config()}
