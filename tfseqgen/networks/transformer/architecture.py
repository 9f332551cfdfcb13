import dataclasses
from typing import Literal, Self

from tfseqgen.errors import InputError, require_count

_UNBOUNDED = 2**31 - 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rotary:
    """The frequencies of rotary positions.

    Attributes:
        factor: divides the frequencies, to stretch the positions.
        original_positions: if given, the stretch is Llama 3's. Waves that fit into this many
            positions under `low_turns` times take all of it, and those over `high_turns` none.
    """

    base: float = 10_000.0
    factor: float = 1.0
    original_positions: int | None = None
    low_turns: float = 1.0
    high_turns: float = 4.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class SlidingWindow:
    """The `layers` in which a token attends to the last `size` tokens alone, itself included."""

    size: int
    layers: tuple[int, ...]
    rotary: Rotary


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    """The settings of a Transformer. A stack of depth 0 is left out.

    Attributes:
        source_vocabulary_size: gives the encoder embeddings of its own.
        num_key_value_heads: fewer than `num_heads` for grouped-query attention.
        is_gated: the feed-forward network multiplies its activation by a second projection.
        fuses_projections: one matrix gives the queries, keys and values of self-attention.
        has_attention_output_bias: with `has_attention_bias`, the output projection has one too.
        attention_scale: multiplies the scores. By default it is 1 / sqrt(head_dim).
        has_query_key_norm: each head's queries and keys are normalised, before the rotation.
        norm_offset: is added to a norm's learned scale.
        has_update_norms: each sublayer's output is normalised before it is added to the residual.
        is_pre_norm: each sublayer's input is normalised, and so is the stack's output. Otherwise
            each sublayer's output is.
        has_block_norm_weights: the norms inside the blocks have a learned scale.
        position_offset: the row of the table, or the sinusoid, that the first position has.
        has_fairseq_sinusoids: the last frequency is 1 / 10,000 itself, and not just above it.
        token_types: rows of the table that tells a pair's two texts apart.
        is_tied: the embeddings are also the output layer.
        classes: the outputs of a classification head, which reads the first token through a pooler.
        projection_width: the outputs of a dense layer after a sentence's pooling.
        kernel_dtype: in which the blocks' matrices are held and multiplied, if they are frozen.
        starts_random: the weights are drawn at random. Otherwise they are zeros, which is quicker,
            until a checkpoint fills them.
    """

    vocabulary_size: int
    source_vocabulary_size: int | None = None
    width: int
    encoder_depth: int = 0
    decoder_depth: int = 0
    num_heads: int
    num_key_value_heads: int
    head_dim: int
    feed_forward_width: int

    activation: str
    is_gated: bool = False
    has_attention_bias: bool = True
    has_attention_output_bias: bool = True
    has_feed_forward_bias: bool = True
    fuses_projections: bool = False
    attention_scale: float | None = None
    sliding_window: SlidingWindow | None = None

    norm: Literal["layer", "rms"] = "layer"
    norm_epsilon: float
    is_pre_norm: bool
    has_embedding_norm: bool = False
    has_block_norm_weights: bool = True
    has_query_key_norm: bool = False
    has_update_norms: bool = False
    norm_offset: float = 0.0

    positions: Literal["learned", "sinusoidal", "rotary", "relative"]
    max_positions: int
    position_offset: int = 0
    has_fairseq_sinusoids: bool = False
    rotary: Rotary = Rotary()
    relative_buckets: int = 32
    relative_max_distance: int = 128
    token_types: int = 0

    embedding_scale: float = 1.0
    output_scale: float = 1.0
    is_tied: bool = True
    has_output_bias: bool = False
    classes: int = 0
    pooler_activation: str = "tanh"
    projection_width: int = 0

    dropout: float = 0.0
    embedding_dropout: float = 0.0
    attention_dropout: float = 0.0
    activation_dropout: float = 0.0
    output_dropout: float = 0.0

    kernel_dtype: Literal["float32", "bfloat16"] = "float32"
    starts_random: bool = False

    @classmethod
    def small(
        cls,
        width: int,
        heads: int,
        dropout: float,
        *,
        encoder_depth: int = 0,
        decoder_depth: int = 0,
        vocabulary_size: int = 0,
        source_vocabulary_size: int | None = None,
    ) -> Self:
        """Return the architecture of a new model, which is made to learn quickly on a CPU."""
        if require_count("width", width) % require_count("heads", heads):
            raise InputError(f"width ({width}) must be a multiple of heads ({heads})")
        return cls(
            vocabulary_size=vocabulary_size,
            source_vocabulary_size=source_vocabulary_size,
            width=width,
            encoder_depth=encoder_depth,
            decoder_depth=decoder_depth,
            num_heads=heads,
            num_key_value_heads=heads,
            head_dim=width // heads,
            feed_forward_width=2 * width,
            activation="relu",
            has_attention_bias=False,
            has_feed_forward_bias=False,
            norm="rms",
            norm_epsilon=1e-6,
            is_pre_norm=True,
            has_block_norm_weights=False,  # The matrix that follows can learn any scale.
            positions="sinusoidal",
            max_positions=_UNBOUNDED,
            embedding_scale=width**0.5,
            starts_random=True,
        ).with_dropout(dropout)

    def with_dropout(self, rate: float) -> Self:
        """Return a copy with dropout after the embeddings and each sublayer, and nowhere else."""
        return dataclasses.replace(
            self,
            dropout=rate,
            embedding_dropout=rate,
            attention_dropout=0.0,
            activation_dropout=0.0,
            output_dropout=0.0,
        )

    def count_weights(self) -> int:
        """Count the weights of the matrices, which are nearly all that there are."""
        attention = 2 * self.head_dim * (self.num_heads + self.num_key_value_heads)
        feed_forward = (3 if self.is_gated else 2) * self.feed_forward_width
        rows = (self.encoder_depth + self.decoder_depth) * (attention + feed_forward)
        if self.encoder_depth:
            rows += self.decoder_depth * attention
        rows += self.source_vocabulary_size or 0
        return (rows + self.vocabulary_size * (1 if self.is_tied else 2)) * self.width
