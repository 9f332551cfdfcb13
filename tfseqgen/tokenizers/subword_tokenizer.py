import collections
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import keras
import numpy as np
import regex
import tensorflow as tf

from tfseqgen.data.ids import SPECIAL_TOKENS, UNKNOWN_ID
from tfseqgen.data.texts import Texts, as_sequence, as_texts
from tfseqgen.errors import InputError, require_count
from tfseqgen.tokenizers.normalization import normalize
from tfseqgen.tokenizers.options import DEFAULT_SUBWORDS
from tfseqgen.tokenizers.spacing import Spacing, count_stand_ins
from tfseqgen.tokenizers.spans import SLOTS
from tfseqgen.tokenizers.token_texts import TokenTexts
from tfseqgen.tokenizers.tokenizer import Tokenizer, chunks
from tfseqgen.tokenizers.viterbi import likeliest_pieces

_SENTENCEPIECE_SPACE = "▁"
_LONGEST_PIECE = 16  # In characters.
LONGEST_RUN = 48  # A longer word is split run by run.
_MOST_TEXTS = 200_000
_LONGEST_TEXT = 1000
_MOST_CHARACTERS = 30_000_000
_UNKNOWN_PENALTY = 10.0
_WORD = regex.compile(r"(?<![^ ])[\pL\pM]+")
_FREQUENT_COUNT = 5
_FEWEST_SAVED = 2000  # Tokens of a corpus, by new pieces for its words.
_SAVED_SHARE = 0.05
_MANY_PIECES = 3
_ASCII = frozenset(map(chr, range(0x20, 0x7F)))
_FIRST_BYTE = 0x80
# Normalised text holds no control characters, so none spells these.
BYTE_TOKENS = {f"\x1f{byte:X}": byte for byte in range(_FIRST_BYTE, 0x100)}


@keras.saving.register_keras_serializable(package="tfseqgen")
class SubwordTokenizer(Tokenizer):
    """Pieces of words, so that a model can read and write words that it has never seen.

    SentencePiece learns its unigram model (Kudo, 2018). The likeliest split is then found by
    TensorFlow's own ops, so an export needs no other package.

    >>> SubwordTokenizer([" walk", " talk", "ed", "s"], [-1, -1, -2, -2]).tokenize(["walks talked"])
    [[' walk', 's', ' talk', 'ed']]

    Args:
        tokens: the pieces. One that starts a word has a space before it.
        scores: the log-probability of each.
        lowercase: whether texts are lowercased first.
    """

    def __init__(self, tokens: Texts, scores: Iterable[float], *, lowercase: bool = False) -> None:
        super().__init__(tokens, lowercase=lowercase)
        self.scores = [float(score) for score in scores]
        if len(self.scores) != self.vocabulary_size - len(SPECIAL_TOKENS):
            raise InputError(f"give one score for each token, not {len(self.scores)}")
        unknown = min(self.scores) - _UNKNOWN_PENALTY
        self._scores = np.array([unknown] * len(SPECIAL_TOKENS) + self.scores, np.float32)
        self.has_byte_fallback = BYTE_TOKENS.keys() <= set(self.vocabulary)

    @classmethod
    def from_texts(
        cls,
        texts: Texts,
        *,
        max_size: int | None = DEFAULT_SUBWORDS,
        lowercase: bool = False,
        byte_fallback: bool = False,
        keep_spacing: bool = True,
    ) -> Self:
        """Learn the subwords from up to 200,000 of the texts.

        Args:
            max_size: counts the four special ids too. None is 4,000, or more for a script with
                thousands of characters.
            byte_fallback: spells a character that the texts lack as its bytes, so that no text has
                an unknown token.
            keep_spacing: if false, any run of spaces, tabs and line breaks is read as one space.
        """
        texts = as_sequence(texts)
        sample = _sample(texts, Spacing(count_stand_ins(texts if keep_spacing else [])), lowercase)
        characters = set().union(*sample) | {" "}
        # SentencePiece would read its own mark as a space, and leave some rare characters out.
        spare = characters & {_SENTENCEPIECE_SPACE, "▅"}
        if byte_fallback:
            spare |= (_ASCII | set(SLOTS) | BYTE_TOKENS.keys()) - characters
        least = len(SPECIAL_TOKENS) + len(characters | spare)
        if max_size is None:
            max_size = max(DEFAULT_SUBWORDS, 2 * least)
        if require_count("max_size", max_size, minimum=len(SPECIAL_TOKENS) + 1) < least:
            raise InputError(
                f"the texts have {len(characters)} different characters, which max_size "
                f"(--max-size) must hold: make it {least} or more"
            )
        pieces = _unigram_model(sample, max_size - len(SPECIAL_TOKENS) - len(spare))
        pieces |= dict.fromkeys(sorted(spare), min(pieces.values()))
        return cls(pieces, pieces.values(), lowercase=lowercase)

    def split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        # Normalised text holds no line feed, so one can part the runs.
        runs = tf.strings.regex_replace(texts, f" ?([^ ]{{1,{LONGEST_RUN}}})", "\\0\n")
        runs = tf.strings.split(tf.strings.regex_replace(runs, r"^([^ ])", r" \1"), "\n")[:, :-1]
        distinct, places = tf.unique(runs.values)
        pieces = likeliest_pieces(distinct, self._score, _LONGEST_PIECE, from_end=True)
        if self.has_byte_fallback:
            pieces = self._unknown_as_bytes(pieces)
        return runs.with_values(tf.gather(pieces, places)).merge_dims(1, 2)

    def join(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        if self.has_byte_fallback:
            texts = tf.strings.reduce_join(tokens.with_values(self._as_bytes(tokens.values)), 1)
            # A model may write bytes that make no character.
            texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8", errors="ignore")
        else:
            texts = tf.strings.reduce_join(tokens, axis=1)
        return tf.strings.strip(tf.strings.regex_replace(texts, " +", " "))

    def grown(self, texts: Sequence[str]) -> Self:
        """Return a copy with the texts' new characters, and their frequent words of many pieces.

        A model knows a word's old pieces, and would not know a new one. So a word that it can spell
        is added only for a corpus that has enough of them to teach them, and is far shorter for it.
        """
        grown, known = self.with_characters_of(texts), set(self.vocabulary)
        sample = _sample(texts, self.spacing, self.lowercase)
        counts = collections.Counter(word for text in sample for word in _WORD.findall(text))
        frequent = [
            x for x, count in counts.most_common(DEFAULT_SUBWORDS) if count >= _FREQUENT_COUNT
        ]
        pieces = {
            word: ids
            for word, ids in zip(frequent, grown.encode(frequent), strict=True)
            if len(ids) >= _MANY_PIECES and len(word) < _LONGEST_PIECE
        }
        saved = sum(counts[word] * (len(ids) - 1) for word, ids in pieces.items())
        is_worth_it = saved >= max(_FEWEST_SAVED, _SAVED_SHARE * grown.lengths(sample).sum())
        new = {
            f" {word}": float(grown._scores[ids].sum()) + 1  # So that it wins.
            for word, ids in pieces.items()
            if is_worth_it or not known.issuperset(word)
        }
        return grown._with_pieces({piece: new[piece] for piece in grown._lacking(new)})

    def spellings(self) -> list[bytes]:
        pairs = zip(self.vocabulary, super().spellings(), strict=True)
        return [bytes([BYTE_TOKENS[x]]) if x in BYTE_TOKENS else plain for x, plain in pairs]

    def texts_of(self, tokens: tf.Tensor) -> TokenTexts:
        has_space = tf.strings.regex_full_match(tokens, " .*")
        texts = tf.strings.regex_replace(tokens, "^ ", "")
        pieces = self.spacing.in_place(TokenTexts(texts, has_space, tf.zeros_like(has_space)))
        is_byte = tf.strings.regex_full_match(tokens, "\x1f..")
        return pieces._replace(texts=tf.where(is_byte, self._as_bytes(tokens), pieces.texts))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scores": self.scores}

    def _smallest_tokens(self, texts: Sequence[str]) -> set[str]:
        return set() if self.has_byte_fallback else super()._smallest_tokens(texts)

    def _with_tokens(self, tokens: Sequence[str]) -> Self:
        # A stand-in for spacing always follows a space, and needs no second token for that.
        spaced = self._lacking(f" {x}" for x in tokens if Spacing([x]).kept)
        return self._with_pieces(dict.fromkeys([*tokens, *spaced], min(self.scores)))

    def _with_pieces(self, pieces: dict[str, float]) -> Self:
        if not pieces:
            return self
        config = self.get_config()
        tokens, scores = [*config["tokens"], *pieces], [*self.scores, *pieces.values()]
        return self.from_config({**config, "tokens": tokens, "scores": scores})

    def _unknown_as_bytes(self, pieces: tf.RaggedTensor) -> tf.RaggedTensor:
        is_unknown = tf.equal(self.table.lookup(pieces.values), UNKNOWN_ID)
        split = tf.strings.bytes_split(tf.where(is_unknown, pieces.values, ""))
        codes = tf.io.decode_raw(split.values, tf.uint8, fixed_length=1)
        codes = tf.cast(tf.reshape(codes, [-1]), tf.int32)
        names = split.with_values(tf.gather(list(BYTE_TOKENS), codes - _FIRST_BYTE))
        known = tf.ragged.boolean_mask(pieces.values[:, None], ~is_unknown[:, None])
        return pieces.with_values(tf.concat([known, names], axis=1)).merge_dims(1, 2)

    def _as_bytes(self, tokens: tf.Tensor) -> tf.Tensor:
        ids = self.table.lookup(tokens)
        return tf.where(tf.equal(ids, UNKNOWN_ID), tokens, tf.gather(self.spellings(), ids))

    def _score(self, pieces: tf.Tensor) -> tf.Tensor:
        ids = self.table.lookup(pieces)
        is_character = tf.equal(tf.strings.length(pieces, unit="UTF8_CHAR"), 1)
        is_piece = tf.not_equal(ids, UNKNOWN_ID) | is_character
        return tf.where(is_piece, tf.gather(self._scores, ids), -np.inf)


def _sample(texts: Texts, spacing: Spacing, lowercase: bool) -> list[str]:
    """Return normalised texts from all over the corpus, in parts short enough for SentencePiece."""
    sequence = as_sequence(texts)
    excess = max(len(sequence) / _MOST_TEXTS, sum(map(len, sequence)) / _MOST_CHARACTERS, 1)
    sampled = chunks(sequence[:: math.ceil(excess)])
    sample = [
        text[start : start + _LONGEST_TEXT]
        for chunk in sampled
        for text in as_texts(normalize(spacing.escape(chunk), lowercase=lowercase))
        for start in range(0, len(text), _LONGEST_TEXT)
    ]
    if not sample:
        raise InputError("the texts are all blank, so there is no vocabulary to learn")
    return sample


def _unigram_model(texts: list[str], size: int) -> dict[str, float]:
    import sentencepiece  # Here, since only learning needs it.

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text.replace("▅", " ") for text in texts),
        model_writer=model,
        vocab_size=size + 1,  # With its own unknown piece.
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        max_sentencepiece_length=_LONGEST_PIECE,
        split_digits=True,
        unk_piece="\x01",  # No normalised text spells this.
        bos_id=-1,
        eos_id=-1,
        num_threads=2,  # Its result depends on their number.
        minloglevel=2,
    )
    learned = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return {
        learned.id_to_piece(index).replace(_SENTENCEPIECE_SPACE, " "): learned.get_score(index)
        for index in range(1, len(learned))
    }
