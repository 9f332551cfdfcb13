"""What every tokenizer shares: a vocabulary, and the way between texts and ids."""

import abc
import collections
import functools
import itertools
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tfseqgen.data.ids import END_ID, SPECIAL_TOKENS, UNKNOWN_ID
from tfseqgen.data.texts import Texts, as_sequence, as_texts
from tfseqgen.errors import InputError, require_count
from tfseqgen.storage import check_version
from tfseqgen.tokenizers.matching import first_match
from tfseqgen.tokenizers.normalization import normalize
from tfseqgen.tokenizers.options import DEFAULT_MAX_SIZE
from tfseqgen.tokenizers.spacing import Spacing, count_stand_ins
from tfseqgen.tokenizers.token_texts import TokenTexts

FORMAT_VERSION = 1
MAX_VOCABULARY = 1_000_000
_TEXTS_AT_ONCE = 8192


def on_cpu(method: Callable) -> Callable:
    """Decorate a method to run on the CPU, since a GPU has no ops for strings."""

    @functools.wraps(method)
    def placed(*arguments: Any, **settings: Any) -> Any:
        with tf.device("CPU:0"):
            return method(*arguments, **settings)

    return placed


class Tokenizer(abc.ABC):
    """Turns texts into ids and back, with the same TensorFlow ops in Python and in an export.

    Ids 0 to 3 are padding, start, end and unknown. No text maps to the first three: a text that
    spells `</s>` holds ordinary characters. A subclass defines `split` and `join`.

    Args:
        tokens: the ordinary tokens, which get the ids from 4 on.
        lowercase: whether texts are lowercased first.

    Attributes:
        spacing: the line breaks, tabs and extra spaces that it has tokens for.
    """

    def __init__(self, tokens: Texts, *, lowercase: bool = False) -> None:
        tokens = as_texts(tokens, "tokens")
        if not tokens:
            raise InputError("a tokenizer needs at least one token")
        if len(tokens) > MAX_VOCABULARY:
            raise InputError(
                f"{len(tokens):,} tokens are past the limit of {MAX_VOCABULARY:,}: set a max_size"
            )
        if len(set(tokens)) < len(tokens):
            repeated = collections.Counter(tokens).most_common(1)[0][0]
            raise InputError(f"the token {repeated!r} is in the vocabulary twice")
        self.vocabulary = (*SPECIAL_TOKENS, *tokens)
        self.lowercase = lowercase
        self.spacing = Spacing(tokens)
        with tf.init_scope(), tf.device("CPU:0"):
            ids = tf.range(len(SPECIAL_TOKENS), len(self.vocabulary))
            self.table = tf.lookup.StaticHashTable(
                tf.lookup.KeyValueTensorInitializer(tokens, ids), default_value=UNKNOWN_ID
            )
            self._spellings = tf.constant(self.vocabulary)

    @property
    def vocabulary_size(self) -> int:
        """The number of ids, the four special ones included."""
        return len(self.vocabulary)

    @property
    def tables(self) -> list[tf.lookup.StaticHashTable]:
        """The lookup tables that an export must hold."""
        return [self.table]

    @abc.abstractmethod
    def split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """Split normalised texts [batch] to tokens [batch, (length)]."""

    @abc.abstractmethod
    def join(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        """Join tokens [batch, (length)] into texts [batch]: the inverse of `split`."""

    def normalized(self, texts: tf.Tensor) -> tf.Tensor:
        """Return texts [batch] as `split` takes them, with stand-ins for their `spacing`."""
        return normalize(self.spacing.escape(texts), lowercase=self.lowercase)

    def spelled_out(self, tokens: tf.RaggedTensor, is_unknown: tf.Tensor) -> tf.RaggedTensor:
        """Return the tokens with smaller ones in place of the marked values, if it has any."""
        return tokens

    def tokenize(self, texts: Texts) -> list[list[str]]:
        """Return the tokens of each text, known or not."""
        rows = []
        for chunk in chunks(as_texts(texts)):
            tokens = self.split_tensor(chunk)
            flat, bounds = as_texts(tokens.values), tokens.row_splits.numpy().tolist()
            rows += [flat[start:end] for start, end in itertools.pairwise(bounds)]
        return rows

    def encode(self, texts: Texts) -> list[list[int]]:
        """Return the ids of each text, without start or end."""
        return [
            ids for chunk in chunks(as_texts(texts)) for ids in self.encode_tensor(chunk).to_list()
        ]

    def decode(self, ids: Iterable[Sequence[int]]) -> list[str]:
        """Return the text of each row of ids, up to its first end token."""
        rows = [[int(token) for token in row] for row in ids]
        texts = self.decode_tensor(tf.ragged.constant(rows, tf.int32, ragged_rank=1).to_tensor())
        return as_texts(texts)

    @on_cpu
    def encode_tensor(self, texts: tf.Tensor, *, approximate: bool = False) -> tf.RaggedTensor:
        """`encode` for graphs: strings [batch] to ids [batch, (length)].

        With `approximate`, an unknown token is read as its nearest known spelling, if it has one.
        Models read their sources that way.
        """
        tokens = self.split_tensor(texts, approximate=approximate)
        return tokens.with_values(self.table.lookup(tokens.values))

    @on_cpu
    def split_tensor(self, texts: tf.Tensor, *, approximate: bool = False) -> tf.RaggedTensor:
        """Return the tokens that `encode_tensor` looks up."""
        if approximate:
            texts = self.spacing.trimmed(texts)
        tokens = self.split(self.normalized(texts))
        if not approximate:
            return tokens
        return self._respell(tokens, tf.equal(self.table.lookup(tokens.values), UNKNOWN_ID))

    @on_cpu
    def encode_words(self, words: tf.Tensor) -> tf.Tensor:
        """Return one id for each space-separated word [words]: that of its longest token."""
        ids = self.table.lookup(words)
        rest = tf.where(tf.equal(ids, UNKNOWN_ID))  # Most words are tokens as they stand.
        return tf.tensor_scatter_nd_update(ids, rest, self._longest_ids(tf.gather_nd(words, rest)))

    def ids_without(self, words: Texts) -> np.ndarray:
        """Return a map from each id to itself, but from these words' ids to the unknown one."""
        ids = np.arange(self.vocabulary_size, dtype=np.int32)
        ids[[tokens[0] for tokens in self.encode(words) if len(tokens) == 1]] = UNKNOWN_ID
        return ids

    def narrowed(self, wanted: Container[str]) -> Self:
        """Return a copy with only the tokens that are `wanted`."""
        tokens = [token for token in self.vocabulary[len(SPECIAL_TOKENS) :] if token in wanted]
        return self.from_config({**self.get_config(), "tokens": tokens})

    def with_characters_of(self, texts: Sequence[str]) -> Self:
        """Return a copy that also has these texts' spacing and characters, or itself if it has."""
        spaced = self._with_tokens(self._lacking(count_stand_ins(texts)))
        return spaced._with_tokens(spaced._lacking(spaced._smallest_tokens(texts)))

    def grown(self, texts: Sequence[str]) -> Self:
        """Return a copy with these texts' new tokens added after its own, or itself if none is."""
        spaced = self._with_tokens(self._lacking(count_stand_ins(texts)))
        counts = spaced.count_tokens(texts)
        new = sorted(spaced._lacking(counts), key=lambda token: -counts[token])
        return spaced._with_tokens(new[:DEFAULT_MAX_SIZE]).with_characters_of(texts)

    def lengths(self, texts: Sequence[str]) -> np.ndarray:
        """Return the length of each text, in tokens."""
        parts = [self.encode_tensor(chunk).row_lengths().numpy() for chunk in chunks(texts)]
        return np.concatenate([np.zeros(0, np.int64), *parts])

    @on_cpu
    def decode_tensor(self, ids: tf.Tensor, *, sources: tf.Tensor | None = None) -> tf.Tensor:
        """`decode` for graphs: ids [batch, length] to strings [batch].

        An id past the vocabulary stands for a token of the row's text in `sources`. A token that
        was read from there in lower case gets its own case back.
        """
        before_end = tf.equal(tf.cumsum(tf.cast(tf.equal(ids, END_ID), tf.int32), axis=1), 0)
        written = tf.ragged.boolean_mask(ids, before_end & (ids > END_ID))
        spellings, places = self._spellings, written.values
        if sources is not None:
            tokens = self.split_tensor(sources, approximate=True)
            starts = tf.cast(tf.gather(tokens.row_starts(), written.value_rowids()), places.dtype)
            spellings = tf.concat([spellings, tokens.values], axis=0)
            places = tf.where(places < self.vocabulary_size, places, places + starts)
        tokens = written.with_values(tf.gather(spellings, places))
        texts = self.join(tokens if sources is None else self._in_case_of(sources, tokens))
        return self.spacing.unescape(texts)

    def lacks_words(self, texts: Sequence[str], rows: Sequence[list[int]]) -> bool:
        """Whether a checkpoint's tokenizer is foreign to these texts, whose ids are `rows`."""
        return False

    def spellings(self) -> list[bytes]:
        """Return the bytes that each id adds to a text, for the controls that go by text."""
        special = len(SPECIAL_TOKENS)
        return [b""] * special + [token.encode() for token in self.vocabulary[special:]]

    @on_cpu
    def token_texts(self) -> TokenTexts:
        """Return what each id adds to a text, as arrays."""
        with tf.init_scope():
            texts, has_space, glues_next = (x.numpy() for x in self.texts_of(self._spellings))
        texts[:UNKNOWN_ID], has_space[:UNKNOWN_ID], glues_next[:UNKNOWN_ID] = b"", False, False
        return TokenTexts(texts, has_space, glues_next)

    def texts_of(self, tokens: tf.Tensor) -> TokenTexts:
        """Return what tokens add to a text, as tensors. Here, `join` only runs them together."""
        never = tf.zeros_like(tokens, tf.bool)
        return self.spacing.in_place(TokenTexts(tokens, never, never))

    @on_cpu
    def source_tokens(self, sources: tf.Tensor) -> tf.RaggedTensor:
        """Return the tokens that a model reads of each source, as `decode_tensor` writes them."""
        return self._in_case_of(sources, self.split_tensor(sources, approximate=True))

    def written_form(self, text: str) -> str:
        """Return a text as the `spellings` of its tokens would have it."""
        return as_texts(normalize(self.spacing.escape(tf.constant([text]))))[0]

    def spell_tensor(self, ids: tf.Tensor) -> tf.Tensor:
        """`decode_tensor`, or near enough, in ops that an export can hold."""
        return self.decode_tensor(ids)

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "tokens": list(self.vocabulary[len(SPECIAL_TOKENS) :]),
            "lowercase": self.lowercase,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        check_version("the tokenizer", config.pop("format_version"), FORMAT_VERSION)
        return cls(**config)

    def _smallest_tokens(self, texts: Sequence[str]) -> set[str]:
        """Return the tokens with which it could spell these texts: by default their characters."""
        characters: set[str] = set()
        for chunk in chunks(texts):
            characters.update("".join(as_texts(self.normalized(chunk))))
        return characters

    def _lacking(self, tokens: Iterable[str]) -> list[str]:
        return sorted(set(tokens).difference(self.vocabulary[len(SPECIAL_TOKENS) :]))

    def _with_tokens(self, tokens: Sequence[str]) -> Self:
        if not tokens:
            return self
        config = self.get_config()
        return self.from_config({**config, "tokens": [*config["tokens"], *tokens]})

    def _in_case_of(self, sources: tf.Tensor, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        """Restore the source's case: an unknown "Rose" is read as "rose", but written "Rose"."""
        exact = self.split_tensor(sources)
        is_unknown = tf.equal(self.table.lookup(exact.values), UNKNOWN_ID)
        lowered = tf.where(is_unknown, tf.strings.lower(exact.values, "utf-8"), exact.values)
        places = first_match(lowered, exact.value_rowids(), tokens.values, tokens.value_rowids())
        as_in_source = tf.gather(tf.concat([exact.values, [""]], axis=0), places)
        return tokens.with_values(tf.where(places < tf.size(lowered), as_in_source, tokens.values))

    def _longest_ids(self, words: tf.Tensor) -> tf.Tensor:
        tokens = self.split_tensor(words, approximate=True)
        sizes = tf.strings.length(tf.strings.regex_replace(tokens.values, r"[^\pL\pN]+", ""))
        # Packed into one number, the largest of which has the longest token's id in its low half.
        ids = tf.cast(self.table.lookup(tokens.values), tf.int64)
        keys = tf.cast(sizes, tf.int64) * 2**32 + ids
        best = tf.math.unsorted_segment_max(keys, tokens.value_rowids(), tf.size(words))
        return tf.cast(tf.maximum(best, UNKNOWN_ID) % 2**32, tf.int32)

    def _respell(self, tokens: tf.RaggedTensor, unknown: tf.Tensor) -> tf.RaggedTensor:
        """Replace each `unknown` token by its lower case, where that is known."""
        lowered = tf.strings.lower(tokens.values, encoding="utf-8")
        is_better = unknown & tf.not_equal(self.table.lookup(lowered), UNKNOWN_ID)
        return tokens.with_values(tf.where(is_better, lowered, tokens.values))

    @classmethod
    def _learn(
        cls,
        texts: Any,
        max_size: int | None,
        min_count: int,
        *,
        keep_spacing: bool = False,
        **options: Any,
    ) -> Self:
        require_count("min_count", min_count)
        if max_size is not None:
            max_size = require_count("max_size", max_size, minimum=len(SPECIAL_TOKENS) + 1)
            max_size -= len(SPECIAL_TOKENS)
        stand_ins = count_stand_ins(texts if keep_spacing else [])
        counts = cls(["?", *stand_ins], **options).count_tokens(texts)
        if counts.keys() <= stand_ins.keys():
            raise InputError("the texts are all blank, so there is no vocabulary to learn")
        # Ties go by spelling, so that the order of the texts does not matter.
        tokens = sorted(
            (token for token, count in counts.items() if count >= min_count),
            key=lambda token: (-counts[token], token),
        )
        if not tokens:
            raise InputError(
                f"no token occurs {min_count} times or more: lower min_count (--min-count)"
            )
        return cls(tokens[:max_size], **options)

    def count_tokens(self, texts: Texts) -> collections.Counter[str]:
        """Count how often each token occurs, known or not."""
        counts: collections.Counter[str] = collections.Counter()
        for chunk in chunks(as_sequence(texts)):
            tokens, _, numbers = tf.unique_with_counts(self.split_tensor(chunk).values)
            counts.update(dict(zip(as_texts(tokens), numbers.numpy().tolist(), strict=True)))
        return counts


def chunks(texts: Sequence[str]) -> Iterator[tf.Tensor]:
    """Yield string tensors small enough that tokenizing a large corpus takes little memory."""
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        yield tf.constant(list(texts[start : start + _TEXTS_AT_ONCE]), tf.string)


def check_tokenizer(tokenizer: Tokenizer) -> Tokenizer:
    if not isinstance(tokenizer, Tokenizer):
        raise InputError(
            f"expected a tokenizer, such as WordTokenizer.from_texts(texts), "
            f"not {type(tokenizer).__name__}"
        )
    return tokenizer
