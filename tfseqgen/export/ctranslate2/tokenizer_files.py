"""A tokenizer as the plain data that `run_model.py` reads."""

from typing import Any

import tokenizers
from tokenizers import Regex, decoders, normalizers, pre_tokenizers

from tfseqgen.data.ids import SPECIAL_TOKENS, UNKNOWN_ID
from tfseqgen.errors import InputError
from tfseqgen.pretrained.codecs import MarianCodec
from tfseqgen.pretrained.ids import RESERVED
from tfseqgen.pretrained.tokenizer import PretrainedTokenizer
from tfseqgen.tokenizers import capitals, spans
from tfseqgen.tokenizers.character_tokenizer import CharacterTokenizer
from tfseqgen.tokenizers.pass_through_tokenizer import PassThroughTokenizer
from tfseqgen.tokenizers.subword_tokenizer import BYTE_TOKENS, LONGEST_RUN, SubwordTokenizer
from tfseqgen.tokenizers.tokenizer import Tokenizer
from tfseqgen.tokenizers.word_tokenizer import MARK_JOINS, SPELLING, WordTokenizer


def exported_vocabulary(tokenizer: Tokenizer) -> list[str]:
    """Return the tokens in the order of the network's rows."""
    if isinstance(tokenizer, PretrainedTokenizer):
        return list(tokenizer.vocabulary[RESERVED:])
    return [*SPECIAL_TOKENS, *map(_exported, tokenizer.vocabulary[len(SPECIAL_TOKENS) :])]


def describe(tokenizer: Any, file_name: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Return a tokenizer's settings, and the files that those name."""
    kind = type(tokenizer)
    if kind is PretrainedTokenizer:
        return _pretrained(tokenizer)
    settings: dict[str, Any] = {
        "lowercase": tokenizer.lowercase,
        "escapes": tokenizer.spacing.escapes,
        "trims": tokenizer.spacing.trims,
        "unescapes": tokenizer.spacing.unescapes,
    }
    if kind in (WordTokenizer, CharacterTokenizer):
        settings["kind"] = "word" if kind is WordTokenizer else "character"
        settings["tokens"] = exported_vocabulary(tokenizer)[len(SPECIAL_TOKENS) :]
        if kind is WordTokenizer:
            settings["marks"] = MARK_JOINS if tokenizer.split_punctuation else []
            settings["spelling"] = SPELLING if tokenizer.spells else []
        else:
            settings["marks"] = tokenizer.spacing.closes_up
        return settings, {}
    if kind not in (SubwordTokenizer, PassThroughTokenizer):
        raise InputError(f"a {kind.__name__} runs only in TensorFlow: export a SavedModel")
    settings.update(kind="subword", file=file_name)
    if kind is PassThroughTokenizer:
        settings["pass_through"] = {
            "span": tokenizer.span_pattern,
            "lower_case": spans.LOWER_CASE,
            "one_case": tokenizer.one_case_pattern,
            "plain_quotes": spans.PLAIN_QUOTES,
            "slots": spans.SLOTS,
            "translates": tokenizer.translates,
            "words": tokenizer.words,
            "capitals": tokenizer.capitals and _capitals(tokenizer.capitals),
        }
    return settings, {file_name: _unigram(tokenizer).to_str().encode()}


def _capitals(rules: capitals.Capitals) -> dict[str, Any]:
    spelling = {"run_length": capitals.RUN_LENGTH, "least_share": rules.least_share}
    return {**rules.get_config(), **spelling, "patterns": capitals.PATTERNS}


def _exported(token: str) -> str:
    if token in SPECIAL_TOKENS:  # A word of the corpus. No token holds U+001E.
        return f"\x1e{token}"
    return f"<0x{BYTE_TOKENS[token]:02X}>" if token in BYTE_TOKENS else token


def _pretrained(tokenizer: PretrainedTokenizer) -> tuple[dict[str, Any], dict[str, bytes]]:
    settings: dict[str, Any] = {"lowercase": False, "clean_up": tokenizer.clean_up}
    if isinstance(tokenizer.codec, MarianCodec):
        settings["keeps_spaces"] = tokenizer.codec.keeps_spaces
        return {**settings, "kind": "marian", "file": f"{tokenizer.side}.spm"}, tokenizer.files
    known = tokenizer.codec.ids.keys()
    settings["spelled"] = sorted(x for x in tokenizer.codec.special_tokens if known >= set(x))
    files = {**tokenizer.files, "tokenizer.json": tokenizer.as_it_runs()}
    return {**settings, "kind": "pretrained", "file": "tokenizer.json"}, files


def _unigram(tokenizer: SubwordTokenizer) -> tokenizers.Tokenizer:
    lowest = min(tokenizer.scores)
    scores = [lowest] * len(SPECIAL_TOKENS) + tokenizer.scores
    pieces = list(zip(exported_vocabulary(tokenizer), scores, strict=True))
    model = tokenizers.models.Unigram(pieces, UNKNOWN_ID, tokenizer.has_byte_fallback)
    result = tokenizers.Tokenizer(model)
    result.normalizer = normalizers.Prepend(" ")
    runs = pre_tokenizers.Split(Regex(f" ?[^ ]{{1,{LONGEST_RUN}}}"), "isolated")
    # A text that spells a special token, or a byte's name, holds ordinary characters.
    names = pre_tokenizers.Split(Regex("<(?=(?:pad|/?s|unk|0x..)>)"), "merged_with_previous")
    result.pre_tokenizer = pre_tokenizers.Sequence([runs, names])
    spaces = [decoders.Replace(Regex(" +"), " "), decoders.Replace(Regex("^ | $"), "")]
    result.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse(), *spaces])
    return result
