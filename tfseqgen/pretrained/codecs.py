"""A checkpoint's tokenizer files, as functions between texts and the checkpoint's own ids."""

import json
import re
from collections.abc import Mapping
from typing import Any, Protocol

import sentencepiece
import tokenizers

from tfseqgen.errors import InputError
from tfseqgen.pretrained.byte_pairs import as_bytes
from tfseqgen.pretrained.checkpoint_files import parse_json

Files = Mapping[str, bytes]

_SPACE_MARK = "\u2581"
# Transformers' clean_up_tokenization_spaces, as patterns and their replacements.
CLEAN_UP = ((r" ([.?!,])", r"\1"), (" ' ", "'"), (r" (n't|'m|'s|'ve|'re)", r"\1"))


class Codec(Protocol):
    """
    Attributes:
        before, after, between: the special ids around a text, and between the two of a pair.
        second_type: the token type of a pair's second text.
    """

    ids: dict[str, int]
    before: list[int]
    after: list[int]
    between: list[int]
    second_type: int
    cleans_up: bool

    def encode(self, texts: list[str]) -> list[list[int]]:
        """Encode texts, with no special ids, unless a text spells them."""

    def decode(self, rows: list[list[int]]) -> list[str]:
        """Decode rows of ids, without the special tokens."""

    def spell(self, tokens: list[str]) -> list[bytes]:
        """Return what each token adds to a text."""


class TokenizersCodec:
    """The tokenizer that a `tokenizer.json` describes."""

    def __init__(self, files: Files, settings: Mapping[str, Any]) -> None:
        try:
            self._tokenizer = tokenizer = tokenizers.Tokenizer.from_buffer(files["tokenizer.json"])
        except Exception as error:  # The library has no class of its own for these.
            raise InputError(f"tokenizer.json cannot be read: {error}") from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        if isinstance(tokenizer.model, tokenizers.models.Unigram):
            _split_at_white_space(tokenizer)
            _read_scores_exactly(tokenizer, files["tokenizer.json"])
        # Byte-pair encoding keeps every space, so there is nothing to clean up.
        is_lossless = isinstance(tokenizer.model, tokenizers.models.BPE)
        self.cleans_up = bool(settings.get("clean_up_tokenization_spaces")) and not is_lossless
        self.ids = tokenizer.get_vocab()
        self.before, self.after = _special_runs(tokenizer.encode("a"))[:2]
        pair = tokenizer.encode("a", "a")
        self.between = _special_runs(pair)[1]
        self.second_type = pair.type_ids[-1] if pair.type_ids else 0

    def describe(self) -> dict[str, Any]:
        """Return the `tokenizer.json` with every default filled in."""
        return json.loads(self._tokenizer.to_str())

    def encode(self, texts: list[str]) -> list[list[int]]:
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def decode(self, rows: list[list[int]]) -> list[str]:
        texts = self._tokenizer.decode_batch(rows, skip_special_tokens=True)
        return [_clean_up(text) for text in texts] if self.cleans_up else texts

    def spell(self, tokens: list[str]) -> list[bytes]:
        added = self._tokenizer.get_added_tokens_decoder().values()
        special = {token.content for token in added if token.special}
        tokens = ["" if token in special else token for token in tokens]
        if isinstance(self._tokenizer.decoder, tokenizers.decoders.ByteLevel):
            return as_bytes(tokens)
        return list(map(_piece_as_bytes, tokens))


class MarianCodec:
    """One side's SentencePiece model, and the vocabulary that both sides share."""

    def __init__(self, files: Files, settings: Mapping[str, Any], side: str) -> None:
        if settings.get("separate_vocabs"):
            raise InputError("the setting separate_vocabs = True is not implemented")
        try:
            self._pieces = sentencepiece.SentencePieceProcessor(model_proto=files[f"{side}.spm"])
        except RuntimeError as error:
            raise InputError(f"{side}.spm is not a SentencePiece model") from error
        self.ids = parse_json(files["vocab.json"], "vocab.json")
        self._tokens = {number: token for token, number in self.ids.items()}
        self.cleans_up = bool(settings.get("clean_up_tokenization_spaces"))
        self._special = re.compile("(</s>|<unk>|<pad>)")
        self.before: list[int] = []
        self.between: list[int] = []
        self.second_type = 0
        self.after = [self.ids["</s>"]]

    def encode(self, texts: list[str]) -> list[list[int]]:
        unknown = self.ids["<unk>"]
        return [[self.ids.get(piece, unknown) for piece in self._split(text)] for text in texts]

    def decode(self, rows: list[list[int]]) -> list[str]:
        texts = []
        for row in rows:
            tokens = (self._tokens.get(number, "") for number in row)
            joined = "".join(token for token in tokens if not self._special.fullmatch(token))
            text = joined.replace(_SPACE_MARK, " ").strip()
            texts.append(_clean_up(text) if self.cleans_up else text)
        return texts

    def spell(self, tokens: list[str]) -> list[bytes]:
        return [b"" if self._special.fullmatch(x) else _piece_as_bytes(x) for x in tokens]

    def _split(self, text: str) -> list[str]:
        pieces = []
        for part in self._special.split(text):
            if self._special.fullmatch(part):
                pieces.append(part)
                continue
            if language := re.match(">>.*?<<", part):  # Tells a multilingual model what to write.
                pieces.append(language[0])
                part = part[language.end() :]
            pieces += self._pieces.encode(part, out_type=str)
        return pieces


def _piece_as_bytes(piece: str) -> bytes:
    if byte := re.fullmatch("<0x([0-9A-F]{2})>", piece):
        return bytes.fromhex(byte[1])
    return piece.replace(_SPACE_MARK, " ").encode()


def _special_runs(encoding: tokenizers.Encoding) -> list[list[int]]:
    """Return the added ids before the first text, and after each text."""
    runs: list[list[int]] = [[]]
    was_added = True
    for number, is_added in zip(encoding.ids, encoding.special_tokens_mask, strict=True):
        if is_added:
            runs[-1].append(number)
        elif was_added:
            runs.append([])
        was_added = bool(is_added)
    return [*runs, []]


def _split_at_white_space(tokenizer: tokenizers.Tokenizer) -> None:
    """Strip trailing spaces as SentencePiece does. Some files would make a token of one."""
    steps = tokenizers.pre_tokenizers
    if isinstance(tokenizer.pre_tokenizer, steps.Metaspace):
        tokenizer.pre_tokenizer = steps.Sequence([steps.WhitespaceSplit(), tokenizer.pre_tokenizer])


def _read_scores_exactly(tokenizer: tokenizers.Tokenizer, description: bytes) -> None:
    """The library's JSON reader can miss a score's last bit, which decides ties such as "333"."""
    model = json.loads(description)["model"]
    pieces = [tuple(piece) for piece in model["vocab"]]
    byte_fallback = model.get("byte_fallback", False)
    tokenizer.model = tokenizers.models.Unigram(pieces, model.get("unk_id"), byte_fallback)


def _clean_up(text: str) -> str:
    for pattern, replacement in CLEAN_UP:
        text = re.sub(pattern, replacement, text)
    return text
