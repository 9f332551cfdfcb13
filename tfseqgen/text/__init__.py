"""Reading corpora, tokenizers and batching."""

from tfseqgen.text.character_tokenizer import CharacterTokenizer
from tfseqgen.text.holding_out import hold_out
from tfseqgen.text.reading import read_lines, read_parallel
from tfseqgen.text.streams import TextFiles
from tfseqgen.text.tokenizer import END_ID, PADDING_ID, START_ID, UNKNOWN_ID, Tokenizer
from tfseqgen.text.word_tokenizer import WordTokenizer

__all__ = [
    "END_ID",
    "PADDING_ID",
    "START_ID",
    "UNKNOWN_ID",
    "CharacterTokenizer",
    "TextFiles",
    "Tokenizer",
    "WordTokenizer",
    "hold_out",
    "read_lines",
    "read_parallel",
]
