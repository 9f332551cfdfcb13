"""Encoders and decoders by the name of their architecture."""

from tfseqgen.networks.decoder import Decoder
from tfseqgen.networks.recurrent_decoder import RecurrentDecoder
from tfseqgen.networks.recurrent_encoder import RecurrentEncoder
from tfseqgen.networks.stack import Stack
from tfseqgen.networks.transformer_decoder import TransformerDecoder
from tfseqgen.networks.transformer_encoder import TransformerEncoder

ARCHITECTURES = ("transformer", "recurrent")


def make_encoder(architecture: str, width: int, depth: int, heads: int, dropout: float) -> Stack:
    if architecture == "transformer":
        return TransformerEncoder(width, depth=depth, heads=heads, dropout=dropout, name="encoder")
    return RecurrentEncoder(width, depth=depth, dropout=dropout, name="encoder")


def make_decoder(
    architecture: str, width: int, depth: int, heads: int, dropout: float, *, reads_memory: bool
) -> Decoder:
    kind = TransformerDecoder if architecture == "transformer" else RecurrentDecoder
    return kind(
        width, depth=depth, heads=heads, dropout=dropout, reads_memory=reads_memory, name="decoder"
    )
