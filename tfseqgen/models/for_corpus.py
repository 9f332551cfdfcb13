"""A model whose vocabularies and length limit suit a corpus."""

import collections
from typing import Any

from tfseqgen.engine.inputs import as_corpus
from tfseqgen.errors import require_choice
from tfseqgen.models.generator import Generator
from tfseqgen.models.language_model import LanguageModel
from tfseqgen.models.seq2seq import Seq2Seq
from tfseqgen.text import CharacterTokenizer, Tokenizer, WordTokenizer
from tfseqgen.text.texts import Texts
from tfseqgen.text.tokenizer import chunks

TOKENIZERS: dict[str, Any] = {"word": WordTokenizer, "character": CharacterTokenizer}
DEFAULT_MAX_SIZE = 16_000
_MOST_TEXT_TO_LOSE = 0.05
_SHORTEST_LIMIT, _LONGEST_LIMIT = 64, 512


def for_corpus(
    sources: Texts,
    targets: Texts | None = None,
    *,
    tokens: str = "word",
    max_size: int = DEFAULT_MAX_SIZE,
    lowercase: bool = False,
    max_length: int | None = None,
    **settings: Any,
) -> Generator:
    """An untrained `Seq2Seq` for pairs, or a `LanguageModel` for one sequence of texts.

    Words seen once are left out of a vocabulary if they make up under 5% of the text: the model
    gets faster and learns what an unknown word is like. `max_length` defaults to twice the longest
    text, between 64 and 512 tokens. Other settings go to the model.
    """
    require_choice("tokens", tokens, TOKENIZERS)
    sides = [texts for texts in as_corpus(sources, targets) if texts is not None]
    tokenizers = [_tokenizer(texts, tokens, max_size, lowercase) for texts in sides]
    if max_length is None:
        longest = max(map(_longest, tokenizers, sides))
        max_length = min(max(2 * longest, _SHORTEST_LIMIT), _LONGEST_LIMIT)
    model = Seq2Seq if len(sides) == 2 else LanguageModel
    return model(*tokenizers, max_length=max_length, **settings)


def _tokenizer(texts: list[str], tokens: str, max_size: int, lowercase: bool) -> Tokenizer:
    tokenizer = TOKENIZERS[tokens].from_texts(texts, max_size=max_size, lowercase=lowercase)
    counts: collections.Counter[str] = tokenizer.count_tokens(texts)
    seen_once = sum(count == 1 for count in counts.values())
    if tokens == "character" or seen_once > _MOST_TEXT_TO_LOSE * counts.total():
        return tokenizer
    return WordTokenizer.from_texts(texts, max_size=max_size, lowercase=lowercase, min_count=2)


def _longest(tokenizer: Tokenizer, texts: list[str]) -> int:
    return max(int(tokenizer.encode_tensor(chunk).bounding_shape(1)) for chunk in chunks(texts))
