"""A model whose vocabularies and length limit suit a corpus."""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

from tfseqgen.data.conversations import Conversations
from tfseqgen.data.lines import Lines
from tfseqgen.data.streams import as_stream
from tfseqgen.data.texts import Texts
from tfseqgen.engine.inputs import as_examples
from tfseqgen.errors import InputError, require_choice
from tfseqgen.generation.generator import Generator
from tfseqgen.generation.growth import sides_of
from tfseqgen.generation.json_form import key_order_of, with_one_form
from tfseqgen.generation.language_model import LanguageModel
from tfseqgen.generation.preprocessors.preprocessor import length_limit
from tfseqgen.generation.seq2seq import Seq2Seq
from tfseqgen.pretrained.generator_backbone import GeneratorBackbone
from tfseqgen.tokenizers.character_tokenizer import CharacterTokenizer
from tfseqgen.tokenizers.json_tokenizer import JsonTokenizer
from tfseqgen.tokenizers.known_words import is_prose, sample_pairs
from tfseqgen.tokenizers.options import DEFAULT_MAX_SIZE, DEFAULT_SUBWORDS, TOKEN_KINDS
from tfseqgen.tokenizers.pass_through_tokenizer import PassThroughTokenizer
from tfseqgen.tokenizers.spacing import stand_in
from tfseqgen.tokenizers.subword_tokenizer import SubwordTokenizer
from tfseqgen.tokenizers.tokenizer import Tokenizer
from tfseqgen.tokenizers.word_tokenizer import WordTokenizer, looks_tokenised

TOKENIZERS: dict[str, Any] = {
    "word": WordTokenizer,
    "subword": SubwordTokenizer,
    "character": CharacterTokenizer,
}
_MOST_TEXT_TO_LOSE = 0.05
_FEWEST_PAIRS_TO_SPELL = 500
_SMALLEST_VOCABULARY_TO_SPELL = 1000  # Bytes and single characters would fill a smaller one.


def for_corpus(
    sources: Any,
    targets: Texts | None = None,
    *,
    tokens: str | None = None,
    max_size: int | None = None,
    lowercase: bool = False,
    max_length: int | None = None,
    depth: int | None = None,
    decoder_only: bool = False,
    lossless: bool = True,
    **settings: Any,
) -> Generator:
    """Make an untrained `Seq2Seq` for pairs, or a `LanguageModel` for one sequence of texts.

    Words seen once are left out of a vocabulary if they make up under 5% of the text: the model
    gets faster and learns what an unknown word is like. In a target, such a word is spelled out.
    Other settings go to the model; with `copy` or `domains`, both sides share a vocabulary.

    Args:
        tokens: "word", "subword", "character" or "pass-through" (`text.PassThroughTokenizer`).
            By default that is pass-through for 500 or more pairs of raw prose, and else words.
            For targets in JSON it is `text.JsonTokenizer`, with `copy`.
        max_size: the size of a vocabulary; by default 16,000, or 4,000 subwords.
        max_length: by default the longest text with a margin, from 64 to 4,096 tokens.
        depth: layers in the decoder, and in the encoder if there is one.
        decoder_only: for pairs, make a conditional `LanguageModel`, with one vocabulary.
        lossless: if false, any run of spaces, tabs and line breaks is read as one space, and a word
            outside the vocabulary is not learned.
    """
    if tokens is not None:
        require_choice("tokens", tokens, TOKEN_KINDS)
    examples = as_examples(sources, targets)
    if isinstance(examples, Conversations):
        examples = examples.turns()
    key_order = key_order_of(examples, None)
    sides = sides_of(with_one_form(examples, key_order))
    is_language_model = decoder_only or len(sides) == 1
    if tokens is None and key_order is not None and not is_language_model:
        tokens, settings = "json", {"copy": True, **settings}
    needs_one_vocabulary = settings.get("copy") or settings.get("domains")
    if needs_one_vocabulary and is_language_model:
        raise InputError("a language model has no source to copy from, and no domains")
    if tokens is None:
        may_pass = not (is_language_model or needs_one_vocabulary)
        tokens = "pass-through" if may_pass and _suits_pass_through(sides, max_size) else "word"
    tokenizers: list[Tokenizer]
    options: dict[str, Any] = {"lowercase": lowercase, "keep_spacing": lossless}
    if tokens == "pass-through":
        if is_language_model:
            raise InputError("pass-through tokens need pairs, and a model with an encoder")
        shared = PassThroughTokenizer.from_pairs(*sides, max_size=max_size, **options)
        tokenizers = [shared, shared]
    elif needs_one_vocabulary or is_language_model or tokens == "json":
        tokenizers = [_tokenizer(sides, tokens, max_size, options)] * len(sides)
    else:
        tokenizers = [_tokenizer([texts], tokens, max_size, options) for texts in sides]
    if lossless and max_size is None:  # A size that the user has set is kept to.
        copies_words = settings.get("copy") and tokens == "word"
        written = Lines(map(_uncopied, *sides)) if copies_words else sides[-1]
        target = _completed(tokenizers[-1], written)
        tokenizers = [target if each is tokenizers[-1] else each for each in tokenizers]
    limit = max(map(length_limit, tokenizers, sides)) if max_length is None else max_length
    model: Generator
    if is_language_model:
        settings = {"depth": depth, "conditional": len(sides) == 2, **settings}
        model = LanguageModel(tokenizers[0], max_length=limit, **settings)
    else:
        settings = {"encoder_depth": depth, "decoder_depth": depth, **settings}
        model = Seq2Seq(*tokenizers, max_length=limit, **settings)
    if max_length is None:
        model.preprocessor.fixed_limits = ()
    model.preprocessor.key_order = key_order
    return model


def grow_vocabulary(model: Generator, sources: Texts, targets: Texts | None = None) -> Generator:
    """Return a copy of the model that knows the words of these texts, and has room for them.

    `fit` does this by itself, in place, when a trained model meets a new corpus. Old tokens keep
    their ids and weights. The copy is not compiled.

    A vocabulary of subwords gains a whole word that comes five times and takes three pieces, if
    such words save 2,000 tokens and a twentieth of the corpus.
    """
    if not (model.backbone.can_grow or isinstance(model.backbone, GeneratorBackbone)):
        raise InputError("a vocabulary cannot grow if the backbone is your own")
    grown = model.copy()
    grown.grow(as_examples(sources, targets))
    return grown


def _completed(tokenizer: Tokenizer, targets: Sequence[str]) -> Tokenizer:
    """Return a tokenizer that writes all of the targets, of which it may have seen a sample."""
    if isinstance(tokenizer, WordTokenizer):
        return tokenizer.spelling_rest_of(targets)
    return tokenizer.with_characters_of(targets)


def _uncopied(source: str, target: str) -> str:
    return " ".join(set(target.split()).difference(source.split()))


def _suits_pass_through(sides: list[Sequence[str]], max_size: int | None) -> bool:
    """Return whether the pairs are raw prose, and enough for a model to learn to spell."""
    if len(sides[0]) < _FEWEST_PAIRS_TO_SPELL:
        return False
    if max_size is not None and max_size < _SMALLEST_VOCABULARY_TO_SPELL:
        return False
    if any(looks_tokenised(as_stream(texts)) for texts in sides):
        return False
    return is_prose(sample_pairs(*sides))


def _tokenizer(sides: list, tokens: str, max_size: int | None, options: dict) -> Tokenizer:
    texts = sides[0] if len(sides) == 1 else Lines(itertools.chain(*sides))
    if max_size is None:
        max_size = DEFAULT_SUBWORDS if tokens == "subword" else DEFAULT_MAX_SIZE
    if tokens == "json":
        tokenizer: Any = JsonTokenizer.from_pairs(*sides, max_size=max_size, **options)
    else:
        tokenizer = TOKENIZERS[tokens].from_texts(texts, max_size=max_size, **options)
    if not isinstance(tokenizer, WordTokenizer):
        return tokenizer
    counts = [tokenizer.count_tokens(side) for side in sides]
    most = functools.reduce(operator.or_, counts)
    rare = {token for token, count in most.items() if count == 1}
    if len(rare) > _MOST_TEXT_TO_LOSE * sum(side.total() for side in counts):
        # Too many to lose, but for those that can be copied from the other side.
        rare = rare.intersection(*counts) if len(sides) > 1 else set()
    if isinstance(tokenizer, JsonTokenizer):
        rare = tokenizer.tokens_to_copy(*counts)
    kept = most.keys() - rare | set(map(stand_in, tokenizer.spacing.kept))
    return tokenizer if kept.isdisjoint(tokenizer.vocabulary) else tokenizer.narrowed(kept)
