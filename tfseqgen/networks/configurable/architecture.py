import dataclasses
from typing import Literal


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    """The settings of a Transformer. A stack of depth 0 is left out.

    Attributes:
        key_value_heads: fewer than `heads` for grouped-query attention.
        is_gated: the feed-forward network multiplies its activation by a second projection.
        fuses_projections: one matrix gives the queries, keys and values of self-attention.
        is_pre_norm: each sublayer's input is normalised, and so is the stack's output. Otherwise
            each sublayer's output is.
        position_offset: the row of the learned table that the first position has.
        token_types: rows of the table that tells a pair's two texts apart.
        is_tied: the embeddings are also the output layer.
        classes: of a classification head, which reads the first token through a pooler.
        projection_width: of a dense layer after a sentence's pooling.
    """

    vocabulary_size: int
    width: int
    encoder_depth: int = 0
    decoder_depth: int = 0
    heads: int
    key_value_heads: int
    head_width: int
    feed_forward_width: int

    activation: str
    is_gated: bool = False
    has_attention_bias: bool = True
    has_feed_forward_bias: bool = True
    fuses_projections: bool = False
    scales_attention: bool = True

    norm: Literal["layer", "rms"] = "layer"
    norm_epsilon: float
    is_pre_norm: bool
    has_embedding_norm: bool = False

    positions: Literal["learned", "sinusoidal", "rotary", "relative"]
    max_positions: int
    position_offset: int = 0
    rotary_base: float = 10_000.0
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

    def with_dropout(self, rate: float) -> "Architecture":
        """`rate` after the embeddings and each sublayer, and none elsewhere."""
        return dataclasses.replace(
            self,
            dropout=rate,
            embedding_dropout=rate,
            attention_dropout=0.0,
            activation_dropout=0.0,
            output_dropout=0.0,
        )

    def count_weights(self) -> int:
        """Those of the matrices, which are nearly all."""
        attention = 2 * self.head_width * (self.heads + self.key_value_heads)
        feed_forward = (3 if self.is_gated else 2) * self.feed_forward_width
        rows = (self.encoder_depth + self.decoder_depth) * (attention + feed_forward)
        if self.encoder_depth:
            rows += self.decoder_depth * attention
        return (rows + self.vocabulary_size * (1 if self.is_tied else 2)) * self.width
