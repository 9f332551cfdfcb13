"""A `tokenizer.json` for a checkpoint that has only the older files of its vocabulary."""

from collections.abc import Mapping
from typing import Any

import tokenizers

from tfseqgen.errors import InputError
from tfseqgen.pretrained.checkpoint_files import CheckpointFiles
from tfseqgen.pretrained.families.family import require_setting

_ROBERTA_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]


def convert(checkpoint: CheckpointFiles, model_type: str, settings: Mapping[str, Any]) -> bytes:
    require_setting("added_tokens.json", checkpoint.read_json("added_tokens.json"), {})
    try:
        if model_type in ("bert", "distilbert"):
            return _word_pieces(checkpoint, settings).to_str().encode()
        if model_type in ("bart", "gpt2", "roberta"):
            return _byte_pairs(checkpoint, model_type, settings).to_str().encode()
    except InputError:
        raise
    except Exception as error:  # The library has no class of its own for these.
        raise InputError(f"its vocabulary cannot be read: {error}") from error
    raise InputError(
        "it has no tokenizer.json; Transformers writes one with "
        "AutoTokenizer.from_pretrained(NAME).save_pretrained(FOLDER)"
    )


def _word_pieces(checkpoint: CheckpointFiles, settings: Mapping[str, Any]) -> Any:
    require_setting("word_tokenizer_type", settings.get("word_tokenizer_type"), "basic")
    return tokenizers.BertWordPieceTokenizer(
        str(checkpoint.require("vocab.txt")),
        lowercase=settings.get("do_lower_case", True),
        strip_accents=settings.get("strip_accents"),
        handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
    )


def _byte_pairs(checkpoint: CheckpointFiles, model_type: str, settings: Mapping[str, Any]) -> Any:
    paths = [str(checkpoint.require(name)) for name in ("vocab.json", "merges.txt")]
    adds_space = settings.get("add_prefix_space", False)
    tokenizer = tokenizers.ByteLevelBPETokenizer(*paths, add_prefix_space=adds_space)
    special = ["<|endoftext|>"] if model_type == "gpt2" else _ROBERTA_TOKENS
    tokenizer.add_special_tokens([x for x in special if tokenizer.token_to_id(x) is not None])
    if model_type != "gpt2":
        end, start = ((token, tokenizer.token_to_id(token)) for token in ("</s>", "<s>"))
        tokenizer.post_processor = tokenizers.processors.RobertaProcessing(end, start)
    return tokenizer
