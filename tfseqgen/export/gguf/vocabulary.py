"""A `tokenizer.json` in the terms of llama.cpp, which has its own code for each kind."""

import dataclasses
import json
import re
from typing import Any, Self

from tfseqgen.errors import InputError
from tfseqgen.pretrained.codecs import SPACE_MARK
from tfseqgen.pretrained.ids import RESERVED

_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp's name for each way of splitting a text before its bytes are merged.
_SPLITS = {
    ("ByteLevel words",): "gpt-2",
    ("Digits", "ByteLevel words"): "smollm",
    (_WORDS.replace("DIGITS", r"\p{N}"), "ByteLevel"): "qwen2",
    (_WORDS.replace("DIGITS", r"\p{N}{1,3}"), "ByteLevel"): "llama-bpe",
}
_BYTE = re.compile("<0x[0-9A-F]{2}>")
_NORMAL, _UNKNOWN, _CONTROL, _USER_DEFINED, _UNUSED, _OF_BYTE = range(1, 7)


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """A tokenizer that llama.cpp can follow.

    Attributes:
        split: its name for a byte-level tokenizer's pattern, or None for SentencePiece's way.
        spaced: which parts of a text get a space before them: "always", "first" or "never".
    """

    tokenizer: Any
    description: dict[str, Any]
    split: str | None
    spaced: str = "never"

    @classmethod
    def of(cls, tokenizer: Any) -> Self:
        """Refuse a tokenizer that llama.cpp would not follow."""
        description = tokenizer.codec.describe()
        model = description["model"]
        normalizers = [
            x for x in _steps(description, "normalizer", "normalizers") if x["type"] != "NFC"
        ]
        splitters = _steps(description, "pre_tokenizer", "pretokenizers")
        if model["type"] == "BPE" and model["byte_fallback"]:
            if spaced := _spacing([*normalizers, *splitters]):
                return cls(tokenizer, description, None, spaced)
        elif model["type"] == "BPE" and not normalizers:
            split = _SPLITS.get(tuple(map(_split_name, splitters)))
            if split is not None:
                return cls(tokenizer, description, split)
        raise InputError(
            "llama.cpp has no tokenizer that splits text as this one does: "
            "use ctranslate2 or transformers"
        )

    def add_to(self, writer: Any, *, adds_space: bool) -> None:
        tokens, merges = (
            list(self.tokenizer.vocabulary[RESERVED:]),
            self.description["model"]["merges"],
        )
        writer.add_tokenizer_model("gpt2" if self.split else "llama")
        writer.add_tokenizer_pre(self.split or "default")
        writer.add_token_list(tokens)
        added = {token["content"]: token for token in self.description["added_tokens"]}
        writer.add_token_types([self._kind(token, added) for token in tokens])
        writer.add_add_space_prefix(adds_space)
        if self.split:
            writer.add_token_merges([" ".join(pair) for pair in merges])
            return
        # It merges the neighbours that make the token with the highest score.
        ranks = {"".join(pair): rank for rank, pair in reversed(list(enumerate(merges)))}
        writer.add_token_scores([-float(ranks.get(token, len(merges))) for token in tokens])

    def _kind(self, token: str, added: dict[str, Any]) -> int:
        if token not in self.tokenizer.codec.ids:
            return _UNUSED
        if token == self.description["model"]["unk_token"]:
            return _UNKNOWN
        if token in added:
            return _CONTROL if added[token]["special"] else _USER_DEFINED
        return _OF_BYTE if not self.split and _BYTE.fullmatch(token) else _NORMAL


def _steps(description: dict[str, Any], stage: str, key: str) -> list[dict[str, Any]]:
    step = description[stage]
    return [] if step is None else step.get(key, [step])


def _split_name(step: dict[str, Any]) -> str:
    if step["type"] == "ByteLevel" and not step["add_prefix_space"]:
        return "ByteLevel words" if step["use_regex"] else "ByteLevel"
    if step["type"] == "Digits" and step["individual_digits"]:
        return "Digits"
    return step.get("pattern", {}).get("Regex") or json.dumps(step)


def _spacing(steps: list[dict[str, Any]]) -> str | None:
    """Return `spaced`, if the steps do no more than mark the spaces and add one."""
    spaced = "never"
    for step in steps:
        if step["type"] == "Metaspace" and not step["split"]:
            spaced = step["prepend_scheme"]
        elif step.get("prepend") == SPACE_MARK:
            spaced = "always"
        elif (
            step.get("pattern") != {"String": " "} or step.get("content", SPACE_MARK) != SPACE_MARK
        ):
            return None
    return spaced
