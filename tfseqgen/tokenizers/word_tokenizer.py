"""Tokenizers of words: with punctuation as tokens of its own, or trimmed off."""

import collections
import re
from collections.abc import Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from tfseqgen.data.ids import UNKNOWN_ID
from tfseqgen.data.streams import LINE_END, TextFiles, as_stream, count_words, word_blocks
from tfseqgen.data.texts import Texts, as_texts
from tfseqgen.tokenizers.scripts import UNSPACED
from tfseqgen.tokenizers.spacing import count_stand_ins, replace_all, stand_in
from tfseqgen.tokenizers.token_texts import TokenTexts
from tfseqgen.tokenizers.tokenizer import Tokenizer, on_cpu

# Normalised text holds no control characters, so these can never be mistaken for the user's.
JOINER = "\x1f"
_OPEN = "\x02"
_CLOSE = "\x03"
_SYMBOL = rf"(?:[^\pL\pN\pM ]|{UNSPACED})\pM*"
MARK_JOINS = (
    (f"({_SYMBOL})", rf"{_OPEN}\1{_CLOSE}"),
    (_CLOSE + _OPEN, _OPEN),
    (f"(^| ){_OPEN}", r"\1"),
    (f"{_CLOSE}( |$)", r"\1"),
    (_OPEN, " " + JOINER),
    (_CLOSE, JOINER + " "),
)
# From a token to its characters, each joined to the one before.
SPELLING = (
    (f"([^{JOINER}])", rf" {JOINER}\1"),
    (f"^ {JOINER}|^({JOINER}) {JOINER}", r"\1"),
    (f"(.){JOINER}$", rf"\1 {JOINER}"),
)

# What `WholeWordTokenizer` trims.
_OPENING = r"[\p{Ps}\p{Pi}\"¿¡»]"
_CLOSING = r"[\p{Pe}\"“”«».,;:!?…。，、；：！？।؟،؛]"
_HAS_LETTER = r".*[\pL\pN].*?"
# These end with a mark of their own: "u.s." and "f(x)".
_WHOLE = r"(?:\pL\.){2,}|[^(]+\([^()]*\)"
_TRIMS = (
    rf"^{_OPENING}*['‘]({_HAS_LETTER})['’]{_CLOSING}*$",
    rf"^{_OPENING}+({_HAS_LETTER})$",
    rf"^({_WHOLE}|{_HAS_LETTER}){_CLOSING}*$",
)


@keras.saving.register_keras_serializable(package="tfseqgen")
class WordTokenizer(Tokenizer):
    """Words and punctuation marks. Text comes back spaced as it went in.

    A mark that touches a neighbour carries a joiner (U+001F) on that side, so a word is the same
    token wherever it stands and decoding needs no rules for any language.

    >>> tokenizer = WordTokenizer.from_texts(["Well, it's late.", "Is it?"])
    >>> tokenizer.decode(tokenizer.encode(["Well, it's late?"]))
    ["Well, it's late?"]

    Args:
        tokens: the ordinary tokens, which get the ids from 4 on.
        lowercase: whether texts are lowercased first.
        split_punctuation: if false, only spaces part tokens, as in text that is already tokenised.
        spells: whether a word that it lacks is written character by character. In a source, such a
            word is still the unknown token.
    """

    def __init__(
        self,
        tokens: Texts,
        *,
        lowercase: bool = False,
        split_punctuation: bool = True,
        spells: bool = False,
    ) -> None:
        super().__init__(tokens, lowercase=lowercase)
        self.split_punctuation = split_punctuation
        self.spells = spells

    @classmethod
    def from_texts(
        cls,
        texts: Texts | TextFiles,
        *,
        max_size: int | None = None,
        min_count: int = 1,
        lowercase: bool = False,
        split_punctuation: bool | None = None,
        keep_spacing: bool = True,
    ) -> Self:
        """Learn the most frequent tokens. `max_size` counts the four special ids too.

        By default punctuation is split off unless the texts are tokenised already, which shows in
        full stops and commas that stand alone. `TextFiles` and datasets are read a block at a time.
        With those, or without `keep_spacing`, any run of spaces, tabs and line breaks is one space.
        """
        texts = as_stream(texts)
        if split_punctuation is None:
            split_punctuation = not looks_tokenised(texts)
        return cls._learn(
            texts,
            max_size,
            min_count,
            keep_spacing=keep_spacing and isinstance(texts, Sequence),
            lowercase=lowercase,
            split_punctuation=split_punctuation,
        )

    def spelling_rest_of(self, texts: Sequence[str]) -> Self:
        """Return a copy that `spells` the words of these texts that it lacks, if there are any."""
        if not self._lacking(self.count_tokens(texts)):
            return self
        return self.from_config({**self.get_config(), "spells": True}).with_characters_of(texts)

    def grown(self, texts: Sequence[str]) -> Self:
        return super().grown(texts).spelling_rest_of(texts)

    def split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return tf.strings.split(self.with_joiners(texts))

    def with_joiners(self, texts: tf.Tensor) -> tf.Tensor:
        """Return the texts with a space between all their tokens."""
        return replace_all(texts, MARK_JOINS if self.split_punctuation else ())

    @on_cpu
    def encode_tensor(self, texts: tf.Tensor, *, approximate: bool = False) -> tf.RaggedTensor:
        if approximate or not self.spells:
            return super().encode_tensor(texts, approximate=approximate)
        words = self.split_tensor(texts)
        tokens = self.spelled_out(words, tf.equal(self.table.lookup(words.values), UNKNOWN_ID))
        return tokens.with_values(self.table.lookup(tokens.values))

    def spelled_out(self, tokens: tf.RaggedTensor, is_unknown: tf.Tensor) -> tf.RaggedTensor:
        if not self.spells:
            return tokens
        places = tf.where(is_unknown)
        spelled = replace_all(tf.gather_nd(tokens.values, places), SPELLING)
        pieces = tf.strings.split(tf.tensor_scatter_nd_update(tokens.values, places, spelled))
        return tokens.with_values(pieces).merge_dims(1, 2)

    def join(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        texts = tf.strings.reduce_join(tokens, axis=1, separator=" ")
        return tf.strings.regex_replace(texts, f" ?{JOINER} ?", "")

    def count_tokens(self, texts: Texts) -> collections.Counter[str]:
        # No token spans a space, so each distinct word needs splitting only once.
        words = count_words(texts)
        counts: collections.Counter[str] = collections.Counter()
        for tokens, count in zip(self.tokenize(words), words.values(), strict=True):
            for token in tokens:
                counts[token] += count
        if self.spacing.kept and isinstance(texts, Sequence):
            stand_ins = count_stand_ins(texts)
            for token in map(stand_in, self.spacing.kept):
                counts |= collections.Counter({token: stand_ins[token]})
        return counts

    def spellings(self) -> list[bytes]:
        return [b" " + token.replace(JOINER.encode(), b"") for token in super().spellings()]

    def texts_of(self, tokens: tf.Tensor) -> TokenTexts:
        texts = tf.strings.regex_replace(tokens, JOINER, "")
        is_joined = tf.strings.regex_full_match(tokens, f"{JOINER}.*")
        joins_next = tf.strings.regex_full_match(tokens, f".*{JOINER}")
        return self.spacing.in_place(TokenTexts(texts, ~is_joined, joins_next))

    def written_form(self, text: str) -> str:
        return " ".join(self.tokenize([text])[0]).replace(JOINER, "")

    def get_config(self) -> dict[str, Any]:
        config = {**super().get_config(), "split_punctuation": self.split_punctuation}
        return {**config, "spells": True} if self.spells else config

    def _smallest_tokens(self, texts: Sequence[str]) -> set[str]:
        if not self.spells:
            return set()
        words = tf.constant(self._lacking(self.count_tokens(texts)), tf.string)
        return set(as_texts(tf.strings.split(replace_all(words, SPELLING)).values))

    def _respell(self, tokens: tf.RaggedTensor, unknown: tf.Tensor) -> tf.RaggedTensor:
        if not self.split_punctuation:  # Raw "runs." given to a tokenised model is "runs .".
            spaced = tf.strings.regex_replace(tokens.values, r"(\pL)([.,!?;:])$", r"\1 \2")
            pieces = tf.strings.split(tf.where(unknown, spaced, tokens.values))
            tokens = tokens.with_values(pieces).merge_dims(1, 2)
            unknown = tf.equal(self.table.lookup(tokens.values), self.table.default_value)
        return super()._respell(tokens, unknown)


@keras.saving.register_keras_serializable(package="tfseqgen")
class WholeWordTokenizer(WordTokenizer):
    """Splits at spaces, and trims the quotes, brackets and stops at each word's edges.

    >>> WholeWordTokenizer(["?"]).tokenize(["Don't e-mail C++, (北京) ."])
    [["Don't", 'e-mail', 'C++', '北京', '.']]
    """

    def __init__(self, tokens: Texts, *, lowercase: bool = False) -> None:
        super().__init__(tokens, lowercase=lowercase, split_punctuation=False)

    def split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        words = tf.strings.split(texts)
        for pattern in _TRIMS:
            words = words.with_values(tf.strings.regex_replace(words.values, pattern, r"\1"))
        return words

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["split_punctuation"]
        return config


def learn_whole_words(
    texts: Texts | TextFiles, *, max_size: int, min_count: int = 1, lowercase: bool
) -> WordTokenizer:
    """Learn a tokenizer that never cuts inside a word. In tokenised text it trims none, either."""
    texts = as_stream(texts)
    if looks_tokenised(texts):
        return WordTokenizer._learn(
            texts, max_size, min_count, lowercase=lowercase, split_punctuation=False
        )
    return WholeWordTokenizer._learn(texts, max_size, min_count, lowercase=lowercase)


def looks_tokenised(stream: Any) -> bool:
    """Whether full stops and commas mostly stand alone in the texts' first megabytes."""
    texts = " ".join(next(word_blocks(stream), [])).split(LINE_END)
    texts = [text.strip() for text in texts]
    alone = sum(len(re.findall(r"\s[.,。，।](?!\S)", text)) for text in texts)
    attached = sum(len(re.findall(r"\S(?:[.,!?।](?!\S)|[。，])", text)) for text in texts)
    return alone > 2 * attached
