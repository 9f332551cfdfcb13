"""Our own backbones, which are trained from scratch."""

from typing import Any, ClassVar

import keras
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.errors import InputError, require_choice, require_count
from tfseqgen.networks.backbone import Backbone, State
from tfseqgen.networks.options import ARCHITECTURES
from tfseqgen.networks.recurrent_decoder import RecurrentDecoder
from tfseqgen.networks.recurrent_encoder import RecurrentEncoder
from tfseqgen.networks.stack import Stack
from tfseqgen.networks.token_embedding import TokenEmbedding
from tfseqgen.networks.transformer_decoder import TransformerDecoder
from tfseqgen.networks.transformer_encoder import TransformerEncoder
from tfseqgen.ops.memory import require_memory

_MATRICES_PER_LAYER = 8  # Of width x width, at the least.


class StackBackbone(Backbone):
    """A decoder, and an encoder unless it is decoder-only."""

    architecture: ClassVar[str]
    usual_depth: ClassVar[int]
    decoder_type: ClassVar[type[TransformerDecoder | RecurrentDecoder]]

    def __init__(
        self,
        vocabulary_size: int,
        width: int = 128,
        *,
        encoder_depth: int | None = None,
        decoder_depth: int | None = None,
        heads: int = 4,
        dropout: float = 0.1,
        source_vocabulary_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        encoder_depth = self._depth(encoder_depth, minimum=0)
        decoder_depth = self._depth(decoder_depth, minimum=1)
        if source_vocabulary_size is not None and not encoder_depth:
            raise InputError("a decoder-only network has one vocabulary, for prompts and outputs")
        rows = require_count("vocabulary_size", vocabulary_size) + (source_vocabulary_size or 0)
        rows += (
            _MATRICES_PER_LAYER * (encoder_depth + decoder_depth) * require_count("width", width)
        )
        require_memory(rows * width, f"a network of width {width}", copies=2)

        super().__init__(vocabulary_size, width, **kwargs)
        self.encoder_depth = encoder_depth
        self.heads = heads
        self.dropout_rate = dropout
        self.source_vocabulary_size = source_vocabulary_size
        self.decoder = self.decoder_type(
            width,
            depth=decoder_depth,
            heads=heads,
            dropout=dropout,
            reads_memory=encoder_depth > 0,
            name="decoder",
        )
        self.source_embedding = None
        if source_vocabulary_size is not None:
            self.condition_vocabulary_size = source_vocabulary_size
            self.source_embedding = TokenEmbedding(
                source_vocabulary_size, width, name="source_embedding"
            )
        self.encoder = self._make_encoder() if encoder_depth else None
        self.built = True

    def encode(self, condition: tf.Tensor, *, training: bool = False) -> tf.Tensor:
        """The encoder's states [rows, length, width]."""
        assert self.encoder is not None
        embedding = self.embedding if self.source_embedding is None else self.source_embedding
        mask = tf.not_equal(condition, PADDING_ID)
        return self.encoder(embedding(condition), mask=mask, training=training)

    def start_from(self, memory: tf.Tensor, condition: tf.Tensor) -> State:
        """`start`, for a head that has called `encode` itself."""
        mask = tf.not_equal(condition, PADDING_ID)
        return self.decoder.initial_state(tf.shape(memory)[0], memory, mask)

    def start(
        self, rows: tf.Tensor, condition: tf.Tensor | None, *, training: bool = False
    ) -> State:
        if condition is None:
            return self.decoder.initial_state(rows)
        if self.encoder is not None:
            return self.start_from(self.encode(condition, training=training), condition)
        mask = tf.not_equal(condition, PADDING_ID)
        return self.decoder.read_prompt(self.embed(condition), mask, training=training)

    def decode(
        self, state: State, inputs: tf.Tensor, mask: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        return self.decoder.decode(state, inputs, mask, training=training)

    def step(self, state: State, inputs: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, State]:
        return self.decoder.step(inputs, position, state)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "vocabulary_size": self.vocabulary_size,
            "width": self.width,
            "encoder_depth": self.encoder_depth,
            "decoder_depth": self.decoder.depth,
            "heads": self.heads,
            "dropout": self.dropout_rate,
            "source_vocabulary_size": self.source_vocabulary_size,
        }

    def _make_encoder(self) -> Stack:
        raise NotImplementedError

    @classmethod
    def _depth(cls, depth: int | None, *, minimum: int) -> int:
        return cls.usual_depth if depth is None else require_count("depth", depth, minimum=minimum)


@keras.saving.register_keras_serializable(package="tfseqgen")
class TransformerBackbone(StackBackbone):
    """A pre-norm Transformer with sinusoidal positions.

    >>> TransformerBackbone(100, 16, encoder_depth=0).check()

    Args:
        encoder_depth: 2 by default. With 0 it is decoder-only, and its condition is a prompt.
        decoder_depth: 2 by default.
        source_vocabulary_size: gives the encoder embeddings of its own.
    """

    architecture = "transformer"
    usual_depth = 2
    decoder_type = TransformerDecoder

    def _make_encoder(self) -> Stack:
        return TransformerEncoder(
            self.width,
            depth=self.encoder_depth,
            heads=self.heads,
            dropout=self.dropout_rate,
            name="encoder",
        )


@keras.saving.register_keras_serializable(package="tfseqgen")
class RecurrentBackbone(StackBackbone):
    """LSTMs with attention. The arguments are those of `TransformerBackbone`, with depths of 1."""

    architecture = "recurrent"
    usual_depth = 1
    decoder_type = RecurrentDecoder

    def _make_encoder(self) -> Stack:
        return RecurrentEncoder(
            self.width, depth=self.encoder_depth, dropout=self.dropout_rate, name="encoder"
        )


def backbone_type(architecture: str) -> type[StackBackbone]:
    if require_choice("architecture", architecture, ARCHITECTURES) == "transformer":
        return TransformerBackbone
    return RecurrentBackbone
