"""Keras layers for models of your own."""

from tfseqgen.layers.complementary_sum_sampling import ComplementarySumSampling
from tfseqgen.layers.recurrent_decoder import RecurrentDecoder
from tfseqgen.layers.recurrent_encoder import RecurrentEncoder
from tfseqgen.layers.token_embedding import TokenEmbedding
from tfseqgen.layers.transformer_decoder import TransformerDecoder
from tfseqgen.layers.transformer_encoder import TransformerEncoder
from tfseqgen.layers.word_embedding import WordEmbedding

__all__ = [
    "ComplementarySumSampling",
    "RecurrentDecoder",
    "RecurrentEncoder",
    "TokenEmbedding",
    "TransformerDecoder",
    "TransformerEncoder",
    "WordEmbedding",
]
