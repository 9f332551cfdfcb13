"""Whether a pretrained model has the words of some texts, or must spell them out."""

from collections.abc import Sequence

import regex

from tfseqgen.tokenizers.scripts import UNSPACED

# An encoder that knows a language needs fewer tokens than this for a character.
_MOST_TOKENS_A_LETTER = 0.7
_MOST_TOKENS_A_SIGN = 1.2
_LETTER = regex.compile(rf"[\p{{L}}--{UNSPACED}--\p{{Hangul}}]", regex.VERSION1)
_MOST_UNKNOWN = 0.2


def lacks_words(texts: Sequence[str], rows: Sequence[list[int]], unknown_id: int) -> bool:
    """Whether a tokenizer must spell out, or cannot read, most words. `rows` are the texts' ids."""
    tokens, unknown = sum(map(len, rows)), sum(ids.count(unknown_id) for ids in rows)
    characters = "".join("".join(texts).split())
    letters = len(_LETTER.findall(characters))
    most = _MOST_TOKENS_A_LETTER * letters + _MOST_TOKENS_A_SIGN * (len(characters) - letters)
    return unknown > _MOST_UNKNOWN * tokens or tokens > most + len(rows)
