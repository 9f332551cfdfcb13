"""Reading corpora, the types of training data, and tokenizers."""

from typing import TYPE_CHECKING, Any

from tfseqgen import tokenizers
from tfseqgen.data.conversations import Conversations
from tfseqgen.data.examples import Examples, Pairs, PlainTexts, Preferences, Prompts, TwoCorpora
from tfseqgen.data.holding_out import hold_out
from tfseqgen.data.ids import END_ID, PADDING_ID, START_ID, UNKNOWN_ID
from tfseqgen.data.lines import Lines
from tfseqgen.data.reading import read_lines, read_parallel, stream_lines, stream_parallel
from tfseqgen.data.streams import TextFiles
from tfseqgen.data.tables.examples import read_column, read_table

if TYPE_CHECKING:
    from tfseqgen.tokenizers import (
        CharacterTokenizer,
        JsonTokenizer,
        PassThroughTokenizer,
        SubwordTokenizer,
        Tokenizer,
        WordTokenizer,
    )

__all__ = [
    "END_ID",
    "PADDING_ID",
    "START_ID",
    "UNKNOWN_ID",
    "CharacterTokenizer",
    "Conversations",
    "Examples",
    "JsonTokenizer",
    "Lines",
    "Pairs",
    "PassThroughTokenizer",
    "PlainTexts",
    "Preferences",
    "Prompts",
    "SubwordTokenizer",
    "TextFiles",
    "Tokenizer",
    "TwoCorpora",
    "WordTokenizer",
    "hold_out",
    "read_column",
    "read_lines",
    "read_parallel",
    "read_table",
    "stream_lines",
    "stream_parallel",
]


def __getattr__(name: str) -> Any:
    """Load a tokenizer on first use: it needs TensorFlow, and reading a file does not."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(tokenizers, name)
