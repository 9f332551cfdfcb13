"""A model whose vocabularies and length limit suit a corpus."""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

from tfseqgen.data.examples import Pairs
from tfseqgen.data.lines import Lines
from tfseqgen.data.texts import Texts
from tfseqgen.engine.inputs import as_examples
from tfseqgen.errors import InputError, require_choice
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.language_model import LanguageModel
from tfseqgen.generation.seq2seq import Seq2Seq
from tfseqgen.tokenizers.character_tokenizer import CharacterTokenizer
from tfseqgen.tokenizers.options import DEFAULT_MAX_SIZE, DEFAULT_SUBWORDS, TOKEN_KINDS
from tfseqgen.tokenizers.pass_through_tokenizer import PassThroughTokenizer
from tfseqgen.tokenizers.subword_tokenizer import SubwordTokenizer
from tfseqgen.tokenizers.tokenizer import Tokenizer
from tfseqgen.tokenizers.word_tokenizer import WordTokenizer

TOKENIZERS: dict[str, Any] = {
    "word": WordTokenizer,
    "subword": SubwordTokenizer,
    "character": CharacterTokenizer,
}
_MOST_TEXT_TO_LOSE = 0.05
_SHORTEST_LIMIT = 64
_LONGEST_LIMIT = 512


def for_corpus(
    sources: Texts,
    targets: Texts | None = None,
    *,
    tokens: str = "word",
    max_size: int | None = None,
    lowercase: bool = False,
    max_length: int | None = None,
    depth: int | None = None,
    decoder_only: bool = False,
    **settings: Any,
) -> Generator:
    """An untrained `Seq2Seq` for pairs, or a `LanguageModel` for one sequence of texts.

    Words seen once are left out of a vocabulary if they make up under 5% of the text: the model
    gets faster and learns what an unknown word is like. Other settings go to the model; with
    `copy` or `domains`, both sides share a vocabulary.

    Args:
        tokens: "word", "subword", "character" or "pass-through" (`text.PassThroughTokenizer`).
        max_size: of a vocabulary; by default 16,000, or 4,000 subwords.
        max_length: by default twice the longest text, between 64 and 512 tokens.
        depth: layers in the decoder, and in the encoder if there is one.
        decoder_only: for pairs, make a conditional `LanguageModel`, with one vocabulary.
    """
    require_choice("tokens", tokens, TOKEN_KINDS)
    examples = as_examples(sources, targets)
    sides = (
        [examples.sources, examples.targets] if isinstance(examples, Pairs) else [examples.inputs]
    )
    is_language_model = decoder_only or len(sides) == 1
    needs_one_vocabulary = settings.get("copy") or settings.get("domains")
    if needs_one_vocabulary and is_language_model:
        raise InputError("a language model has no source to copy from, and no domains")
    tokenizers: list[Tokenizer]
    if tokens == "pass-through":
        if is_language_model:
            raise InputError("pass-through tokens need pairs, and a model with an encoder")
        shared = PassThroughTokenizer.from_pairs(*sides, max_size=max_size, lowercase=lowercase)
        tokenizers = [shared, shared]
    elif needs_one_vocabulary or is_language_model:
        tokenizers = [_tokenizer(sides, tokens, max_size, lowercase)] * len(sides)
    else:
        tokenizers = [_tokenizer([texts], tokens, max_size, lowercase) for texts in sides]
    if max_length is None:
        max_length = max(map(length_limit, tokenizers, sides))
    if is_language_model:
        settings = {"depth": depth, "conditional": len(sides) == 2, **settings}
        return LanguageModel(tokenizers[0], max_length=max_length, **settings)
    settings = {"encoder_depth": depth, "decoder_depth": depth, **settings}
    return Seq2Seq(*tokenizers, max_length=max_length, **settings)


def length_limit(tokenizer: Tokenizer, texts: Sequence[str]) -> int:
    return min(max(2 * int(tokenizer.lengths(texts).max()), _SHORTEST_LIMIT), _LONGEST_LIMIT)


def _tokenizer(sides: list, tokens: str, max_size: int | None, lowercase: bool) -> Tokenizer:
    texts = sides[0] if len(sides) == 1 else Lines(itertools.chain(*sides))
    if max_size is None:
        max_size = DEFAULT_SUBWORDS if tokens == "subword" else DEFAULT_MAX_SIZE
    tokenizer = TOKENIZERS[tokens].from_texts(texts, max_size=max_size, lowercase=lowercase)
    if tokens != "word":
        return tokenizer
    counts = [tokenizer.count_tokens(side) for side in sides]
    most = functools.reduce(operator.or_, counts)
    rare = {token for token, count in most.items() if count == 1}
    if len(rare) > _MOST_TEXT_TO_LOSE * sum(each.total() for each in counts):
        # Too many to lose, but for those that can be copied from the other side.
        rare = rare.intersection(*counts) if len(sides) > 1 else set()
    kept = most.keys() - rare
    return tokenizer if kept.isdisjoint(tokenizer.vocabulary) else tokenizer.narrowed(kept)
