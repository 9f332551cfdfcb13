"""The Transformer as a `Backbone`: an encoder-decoder, or a decoder that reads a prompt."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.errors import InputError
from tfseqgen.networks.backbone import Backbone, State
from tfseqgen.networks.options import DROPOUT, HEADS, TRANSFORMER_DEPTH, WIDTH
from tfseqgen.networks.packing import Packing
from tfseqgen.networks.sizes import Sizes
from tfseqgen.networks.transformer.architecture import Architecture
from tfseqgen.networks.transformer.modules import Adapter, Mode, Table, TokenAdapter
from tfseqgen.networks.transformer.network import Transformer
from tfseqgen.networks.transformer.stack import StackOutput
from tfseqgen.ops.memory import memory_bytes

_MEMORY_FOR_ATTENTION = 0.5  # As a share of the machine's.


class BaseTransformerBackbone(Backbone):
    """Runs any `Transformer`, with the adapters that a subclass gives it."""

    token_adapters: Sequence[TokenAdapter] = ()  # None, or one for each of `token_tables`.

    def __init__(self, transformer: Transformer, vocabulary_size: int, **kwargs: Any) -> None:
        architecture = transformer.architecture
        super().__init__(vocabulary_size, architecture.width, **kwargs)
        self.condition_vocabulary_size = architecture.source_vocabulary_size or vocabulary_size
        self.architecture = architecture
        self.has_encoder = architecture.encoder_depth > 0
        self.transformer = transformer
        self.adapters: list[Adapter] = []
        self.built = True

    def mode(self, training: bool = False) -> Mode:
        adapters: list[Adapter | TokenAdapter] = [*self.adapters, *self.token_adapters]
        return Mode(training, {adapter.key: adapter for adapter in adapters})

    def longest_example(self) -> float:
        """Training keeps each head's attention weights, and with dropout two more such tables."""
        architecture, available = self.architecture, memory_bytes()
        if available is None:
            return math.inf
        tables = architecture.num_heads * max(
            architecture.encoder_depth, architecture.decoder_depth
        )
        bytes_per_cell = 4 * tables * (3 if architecture.attention_dropout else 1.5)
        return math.isqrt(int(_MEMORY_FOR_ATTENTION * available / bytes_per_cell))

    def token_tables(self) -> list[Table]:
        """Return the embeddings of the outputs' tokens, and then the head if it is not tied."""
        embedding = self.transformer.embedding
        return [embedding] if self.architecture.is_tied else [embedding, self.transformer.head]

    def make_embedding(self) -> None:
        """Make none: the Transformer has its own."""

    def token_table(self) -> keras.Variable:
        return self.transformer.embedding.weight

    def embed(self, tokens: tf.Tensor) -> tf.Tensor:
        return self._embed(tokens, self.transformer.embedding)

    def output_table(self) -> tf.Tensor:
        table = tf.convert_to_tensor(self.token_tables()[-1].weight)
        return self.token_adapters[-1].added_to(table) if self.token_adapters else table

    def encode(self, condition: tf.Tensor, *, training: bool = False) -> tf.Tensor:
        """Return the encoder's states [rows, length, width]."""
        return self._read_sources(condition, training).padded()

    def start_from(self, memory: tf.Tensor, condition: tf.Tensor) -> State:
        """Do what `start` does, for a head that has called `encode` itself."""
        packing = Packing(tf.not_equal(condition, PADDING_ID))
        decoder = self.transformer.decoder
        return decoder.state_from_memory(packing.pack(memory), packing, self.mode())

    def start(
        self, rows: tf.Tensor, condition: tf.Tensor | None, *, training: bool = False
    ) -> State:
        decoder, mode = self.transformer.decoder, self.mode(training)
        if condition is None:
            if self.has_encoder:
                raise InputError("an encoder-decoder needs sources")
            return decoder.empty_state(rows)
        if self.has_encoder:
            memory = self._read_sources(condition, training)
            return decoder.state_from_memory(memory.hidden, memory.packing, mode)
        mask = tf.not_equal(condition, PADDING_ID)
        return decoder.state_from_prompt(decoder.read(self.embed(condition), mask, {}, mode))

    def decode(
        self, state: State, inputs: tf.Tensor, mask: tf.Tensor, *, training: bool = False
    ) -> tf.Tensor:
        return self.transformer.decoder.read(inputs, mask, state, self.mode(training)).padded()

    def step(self, state: State, inputs: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, State]:
        return self.transformer.decoder.advance(inputs, position, state, self.mode())

    def stepper(self) -> Callable[[State, tf.Tensor, tf.Tensor], tuple[tf.Tensor, State]]:
        """Under a mixed policy, cast the weights once and not for each token."""
        linears = [x for x in self.transformer.linears_of_blocks() if x.key.startswith("decoder.")]
        if not (kernels := {linear.key: linear.kernel() for linear in linears if linear.is_mixed}):
            return self.step
        mode, decoder = dataclasses.replace(self.mode(), kernels=kernels), self.transformer.decoder
        return lambda state, inputs, position: decoder.advance(inputs, position, state, mode)

    def _read_sources(self, ids: tf.Tensor, training: bool) -> StackOutput:
        if self.architecture.source_vocabulary_size:
            inputs = self._embed(ids, self.transformer.source_embedding)
        else:
            inputs = self.embed(ids)
        mask = tf.not_equal(ids, PADDING_ID)
        return self.transformer.encoder.read(inputs, mask, {}, self.mode(training))

    def _embed(self, tokens: tf.Tensor, table: Table) -> tf.Tensor:
        tokens = tf.convert_to_tensor(tokens)
        if tokens.dtype.is_floating:
            vectors = tf.tensordot(tokens, tf.convert_to_tensor(table.weight), axes=1)
        else:
            vectors = table.rows(tf.cast(tokens, tf.int32))
        if self.token_adapters:
            vectors += self.token_adapters[0].update(tokens)
        scale = self.architecture.embedding_scale
        return vectors if scale == 1 else vectors * scale


@keras.saving.register_keras_serializable(package="tfseqgen")
class TransformerBackbone(BaseTransformerBackbone):
    """A new pre-norm Transformer with sinusoidal positions.

    >>> TransformerBackbone(100, 16, encoder_depth=0).check()

    Args:
        encoder_depth: with 0 it is decoder-only, and its condition is a prompt.
        source_vocabulary_size: gives the encoder embeddings of its own.
    """

    can_grow = True

    def __init__(
        self,
        vocabulary_size: int,
        width: int = WIDTH,
        *,
        encoder_depth: int = TRANSFORMER_DEPTH,
        decoder_depth: int = TRANSFORMER_DEPTH,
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
        transformer = Transformer(Architecture.small(**sizes.as_config()))
        super().__init__(transformer, vocabulary_size, **kwargs)
        self.sizes = sizes

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.sizes.as_config()}
