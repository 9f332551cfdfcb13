"""Backbones, and Keras layers for models of your own."""

from tfseqgen.networks.backbone import Backbone
from tfseqgen.networks.complementary_sum_sampling import ComplementarySumSampling
from tfseqgen.networks.recurrent_decoder import RecurrentDecoder
from tfseqgen.networks.recurrent_encoder import RecurrentEncoder
from tfseqgen.networks.stack_backbones import RecurrentBackbone, TransformerBackbone
from tfseqgen.networks.token_embedding import TokenEmbedding
from tfseqgen.networks.transformer_decoder import TransformerDecoder
from tfseqgen.networks.transformer_encoder import TransformerEncoder
from tfseqgen.words.word_embedding import WordEmbedding

__all__ = [
    "Backbone",
    "ComplementarySumSampling",
    "RecurrentBackbone",
    "RecurrentDecoder",
    "RecurrentEncoder",
    "TokenEmbedding",
    "TransformerBackbone",
    "TransformerDecoder",
    "TransformerEncoder",
    "WordEmbedding",
]
