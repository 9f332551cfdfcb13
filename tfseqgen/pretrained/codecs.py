"""A checkpoint's tokenizer files, as functions between texts and the checkpoint's own ids."""

import abc
import functools
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

import sentencepiece
import tokenizers

from tfseqgen.errors import InputError
from tfseqgen.pretrained.byte_pairs import as_bytes
from tfseqgen.pretrained.checkpoint_files import parse_json
from tfseqgen.pretrained.tokenizer_settings import Files

SPACE_MARK = "\u2581"
# Transformers' clean_up_tokenization_spaces, as patterns and their replacements.
CLEAN_UP = ((r" ([.?!,])", r"\1"), (" ' ", "'"), (r" (n't|'m|'s|'ve|'re)", r"\1"))


class Codec(abc.ABC):
    """
    Attributes:
        before, after, between: the special ids around a text, and between the two of a pair.
        second_type: the token type of a pair's second text.
        special_tokens: those that decoding leaves out.
    """

    ids: dict[str, int]
    before: list[int]
    after: list[int]
    between: list[int]
    second_type: int
    cleans_up: bool
    special_tokens: set[str]

    @abc.abstractmethod
    def encode(self, texts: list[str]) -> list[list[int]]:
        """Encode texts, with no special ids, unless a text spells them."""

    @abc.abstractmethod
    def encode_literally(self, text: str, tokens: Collection[str]) -> list[int]:
        """Encode a text in which the spellings of these special tokens are ordinary characters."""

    @abc.abstractmethod
    def decode(self, rows: list[list[int]]) -> list[str]:
        """Decode rows of ids, without the special tokens."""

    @abc.abstractmethod
    def spell(self, tokens: list[str]) -> list[bytes]:
        """Return what each token adds to a text."""

    @abc.abstractmethod
    def written_back(self, texts: list[str]) -> list[str]:
        """Encode and decode texts, with their special tokens and with no clean-up."""

    @functools.cached_property
    def opens_with_space(self) -> bool:
        """Whether it reads every text as if a space stood before it, as SentencePiece does."""
        (ids,) = self.encode(["a"])
        tokens = [token for token, number in self.ids.items() if [number] == ids[:1]]
        return any(spelling.startswith(b" ") for spelling in self.spell(tokens))

    def lost(self, texts: list[str]) -> list[str]:
        """Return the texts that do not come back as they are."""
        pairs = zip(texts, self.written_back(texts), strict=True)
        return [text for text, written in pairs if text != written]

    def is_changed_by_clean_up(self, text: str) -> bool:
        return self.cleans_up and _clean_up(text) != text


class TokenizersCodec(Codec):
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
        added = tokenizer.get_added_tokens_decoder().values()
        self.special_tokens = {token.content for token in added if token.special}
        self.before, self.after = _special_runs(tokenizer.encode("a"))[:2]
        pair = tokenizer.encode("a", "a")
        self.between = _special_runs(pair)[1]
        self.second_type = pair.type_ids[-1] if pair.type_ids else 0

    @property
    def tokenizer(self) -> tokenizers.Tokenizer:
        return self._tokenizer

    @property
    def model_kind(self) -> str:
        """Such as "BPE" or "Unigram"."""
        return type(self._tokenizer.model).__name__

    def describe(self) -> dict[str, Any]:
        """Return the `tokenizer.json` with every default filled in."""
        return json.loads(self._tokenizer.to_str())

    def encode(self, texts: list[str]) -> list[list[int]]:
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]

    def encode_literally(self, text: str, tokens: Collection[str]) -> list[int]:
        spelled = {
            self.ids[token]: [self.ids[character] for character in token]
            for token in tokens
            if token in text and self.ids.keys() >= set(token)
        }
        return [x for number in self.encode([text])[0] for x in spelled.get(number, [number])]

    def normalize(self, text: str) -> str:
        normalizer = self._tokenizer.normalizer
        return text if normalizer is None else normalizer.normalize_str(text)

    def written_back(self, texts: list[str]) -> list[str]:
        return self._tokenizer.decode_batch(self.encode(texts), skip_special_tokens=False)

    def decode(self, rows: list[list[int]]) -> list[str]:
        texts = self._tokenizer.decode_batch(rows, skip_special_tokens=True)
        return [_clean_up(text) for text in texts] if self.cleans_up else texts

    def spell(self, tokens: list[str]) -> list[bytes]:
        tokens = ["" if token in self.special_tokens else token for token in tokens]
        if isinstance(self._tokenizer.decoder, tokenizers.decoders.ByteLevel):
            return as_bytes(tokens)
        return list(map(_piece_as_bytes, tokens))


class MarianCodec(Codec):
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
        self.special_tokens = {"</s>", "<unk>", "<pad>"}
        self._special = re.compile("(</s>|<unk>|<pad>)")
        self.keeps_spaces = self._pieces.normalize("a ").endswith(SPACE_MARK)
        self.before: list[int] = []
        self.between: list[int] = []
        self.second_type = 0
        self.after = [self.ids["</s>"]]

    def encode(self, texts: list[str]) -> list[list[int]]:
        unknown = self.ids["<unk>"]
        return [[self.ids.get(piece, unknown) for piece in self._split(text)] for text in texts]

    def encode_literally(self, text: str, tokens: Collection[str]) -> list[int]:
        return [self.ids.get(piece, self.ids["<unk>"]) for piece in self.pieces(text)]

    def decode(self, rows: list[list[int]]) -> list[str]:
        texts = list(map(self._join, rows))
        return list(map(_clean_up, texts)) if self.cleans_up else texts

    def written_back(self, texts: list[str]) -> list[str]:
        return [self._join(self.encode_literally(text, self.special_tokens)) for text in texts]

    def pieces(self, text: str) -> list[str]:
        """Split a text that holds no special token."""
        # Such a label tells a multilingual model what to write.
        labels = re.findall("^>>.*?<<", text)
        return labels + self._pieces.encode(text[len("".join(labels)) :], out_type=str)

    def spell(self, tokens: list[str]) -> list[bytes]:
        return [b"" if self._special.fullmatch(x) else _piece_as_bytes(x) for x in tokens]

    def _split(self, text: str) -> list[str]:
        pieces: list[str] = []
        for part in self._special.split(text):
            pieces += [part] if part in self.special_tokens else self.pieces(part)
        return pieces

    def _join(self, ids: list[int]) -> str:
        tokens = (self._tokens.get(number, "") for number in ids)
        text = "".join(x for x in tokens if x not in self.special_tokens).replace(SPACE_MARK, " ")
        return text.removeprefix(" ") if self.keeps_spaces else text.strip(" ")


def _piece_as_bytes(piece: str) -> bytes:
    if byte := re.fullmatch("<0x([0-9A-F]{2})>", piece):
        return bytes.fromhex(byte[1])
    return piece.replace(SPACE_MARK, " ").encode()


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
