"""Reading corpora, tokenizers and batching."""

from tfseqgen.text.character_tokenizer import CharacterTokenizer
from tfseqgen.text.holding_out import hold_out
from tfseqgen.text.lines import Lines
from tfseqgen.text.reading import read_lines, read_parallel, stream_lines, stream_parallel
from tfseqgen.text.streams import TextFiles
from tfseqgen.text.subword_tokenizer import SubwordTokenizer
from tfseqgen.text.tokenizer import END_ID, PADDING_ID, START_ID, UNKNOWN_ID, Tokenizer
from tfseqgen.text.word_tokenizer import WordTokenizer

__all__ = [
    "END_ID",
    "PADDING_ID",
    "START_ID",
    "UNKNOWN_ID",
    "CharacterTokenizer",
    "Lines",
    "SubwordTokenizer",
    "TextFiles",
    "Tokenizer",
    "WordTokenizer",
    "hold_out",
    "read_lines",
    "read_parallel",
    "stream_lines",
    "stream_parallel",
]
