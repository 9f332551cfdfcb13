"""Backbones, and Keras layers for models of your own."""

from tfseqgen.networks.backbone import Backbone
from tfseqgen.networks.complementary_sum_sampling import ComplementarySumSampling
from tfseqgen.networks.recurrent.backbone import RecurrentBackbone
from tfseqgen.networks.recurrent.decoder import RecurrentDecoder
from tfseqgen.networks.recurrent.encoder import RecurrentEncoder
from tfseqgen.networks.token_embedding import TokenEmbedding
from tfseqgen.networks.transformer.backbone import TransformerBackbone
from tfseqgen.networks.transformer.layers import TransformerDecoder, TransformerEncoder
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
