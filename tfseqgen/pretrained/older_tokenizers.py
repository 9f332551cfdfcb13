"""A `tokenizer.json` for a checkpoint that has only the older files of its vocabulary."""

import itertools
from collections.abc import Mapping
from typing import Any

import tokenizers

from tfseqgen.errors import InputError
from tfseqgen.pretrained import sentence_pieces
from tfseqgen.pretrained.byte_pairs import byte_characters
from tfseqgen.pretrained.checkpoint_files import CheckpointFiles
from tfseqgen.pretrained.families.family import require_setting

_ROBERTA_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def convert(checkpoint: CheckpointFiles, kind: str, settings: dict[str, Any]) -> bytes:
    """Convert a tokenizer of this `kind`: its class in Transformers, without "Tokenizer"."""
    try:
        if tokenizer := _converted(checkpoint, kind, settings):
            for token, number in (checkpoint.read_json("added_tokens.json") or {}).items():
                if tokenizer.token_to_id(token) != number:
                    raise InputError(f"added_tokens.json, with {token!r}, needs a tokenizer.json")
            return tokenizer.to_str().encode()
    except InputError:
        raise
    except Exception as error:  # The library has no class of its own for these.
        raise InputError(f"its vocabulary cannot be read: {error}") from error
    raise InputError(
        "it has no tokenizer.json; Transformers writes one with "
        "AutoTokenizer.from_pretrained(NAME).save_pretrained(FOLDER)"
    )


def _converted(checkpoint: CheckpointFiles, kind: str, settings: dict[str, Any]) -> Any:
    if kind in ("Bert", "DistilBert"):
        return _word_pieces(checkpoint, settings)
    if kind in ("Bart", "GPT2", "Roberta"):
        return _byte_pairs(checkpoint, kind, settings)
    if kind in ("T5", "MT5"):
        return sentence_pieces.t5_tokenizer(checkpoint, settings)
    if kind in ("M2M100", "MBart", "MBart50", "Nllb"):
        return sentence_pieces.fairseq_tokenizer(checkpoint, kind, settings)
    return _bytes(settings) if kind == "ByT5" else None


def _bytes(settings: Mapping[str, Any]) -> tokenizers.Tokenizer:
    """ByT5's ids are the bytes of UTF-8, after three special tokens."""
    special, alphabet = ["<pad>", "</s>", "<unk>"], byte_characters()
    tokens = [*special, *(alphabet[byte] for byte in range(256))]
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE(dict(zip(tokens, itertools.count())), [])
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(
        add_prefix_space=False, use_regex=False
    )
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    sentinels = [f"<extra_id_{number}>" for number in range(settings.get("extra_ids") or 125)]
    tokenizer.add_special_tokens(
        [tokenizers.AddedToken(x, lstrip=True, rstrip=True) for x in special]
    )
    tokenizer.add_special_tokens(sentinels)
    return sentence_pieces.ending_with(tokenizer, "</s>")


def _word_pieces(checkpoint: CheckpointFiles, settings: Mapping[str, Any]) -> Any:
    require_setting("word_tokenizer_type", settings.get("word_tokenizer_type"), "basic")
    return tokenizers.BertWordPieceTokenizer(
        str(checkpoint.require("vocab.txt")),
        lowercase=settings.get("do_lower_case", True),
        strip_accents=settings.get("strip_accents"),
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
    )


def _byte_pairs(checkpoint: CheckpointFiles, kind: str, settings: Mapping[str, Any]) -> Any:
    paths = [str(checkpoint.require(name)) for name in ("vocab.json", "merges.txt")]
    adds_space = settings.get("add_prefix_space", False)
    tokenizer = tokenizers.ByteLevelBPETokenizer(*paths, add_prefix_space=adds_space)
    special = ["<|endoftext|>"] if kind == "GPT2" else _ROBERTA_TOKENS
    tokenizer.add_special_tokens([x for x in special if tokenizer.token_to_id(x) is not None])
    if kind != "GPT2":
        end, start = ((token, tokenizer.token_to_id(token)) for token in ("</s>", "<s>"))
        tokenizer.post_processor = tokenizers.processors.RobertaProcessing(end, start)
    return tokenizer
