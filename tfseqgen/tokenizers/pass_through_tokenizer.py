from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from tfseqgen.data.texts import Texts, as_sequence, as_texts, check_same_count
from tfseqgen.errors import InputError
from tfseqgen.tokenizers import spans
from tfseqgen.tokenizers.capitals import Capitals, measure_capitals
from tfseqgen.tokenizers.known_words import (
    is_translation,
    names_and_known_words,
    sample_pairs,
    without_other_cases,
)
from tfseqgen.tokenizers.normalization import normalize
from tfseqgen.tokenizers.parts import Parts
from tfseqgen.tokenizers.spans import SLOTS
from tfseqgen.tokenizers.subword_tokenizer import SubwordTokenizer
from tfseqgen.tokenizers.tokenizer import on_cpu


@keras.saving.register_keras_serializable(package="tfseqgen")
class PassThroughTokenizer(SubwordTokenizer):
    """Subwords for both sides of a `Seq2Seq`, with a way round the network for what it must keep.

    That is a URL, an e-mail address, a placeholder, a number, a code, an emoji, and a name or
    character that it does not know. The network sees a slot in place of each, and writes that slot
    where the span belongs. Spans past the eighth of a source are spelled out in subwords.
    A source all in one case is read with each word in its usual case.

    Curly quotes are read as plain ones. In training, a span that its target rewrites, as `3` to
    `trois`, gets no slot.

    Args:
        tokens, scores, lowercase: as for `SubwordTokenizer`, with a byte fallback.
        words: the words that the network reads for itself, each in its usual case.
        translates: whether a target renders all of its source. One with nothing to read, such as
            `---` or a URL, is then its own output.
        capitals: `on_nouns`, whether the sources' language gives every noun a capital, and the
            `names` that training had. Without it, any unknown word with a capital is a name.
    """

    def __init__(
        self,
        tokens: Texts,
        scores: Iterable[float],
        *,
        words: Texts,
        translates: bool,
        capitals: Mapping[str, Any] | None = None,
        lowercase: bool = False,
    ) -> None:
        super().__init__(tokens, scores, lowercase=lowercase)
        if not (self.has_byte_fallback and set(SLOTS) <= set(self.vocabulary)):
            raise InputError("the tokens lack bytes or slots: use PassThroughTokenizer.from_pairs")
        self.words = as_texts(words, "words")
        self.translates = bool(translates)
        self.capitals = None if capitals is None else Capitals(self.words, **capitals)
        characters = "".join(x for x in self.vocabulary if len(x) == 1 and not x.isascii())
        characters += "".join(curly.strip("[]") for curly, _ in spans.PLAIN_QUOTES)
        self.span_pattern = f"{spans.SPAN}|[^ -~{characters}]+"
        self.one_case_pattern = spans.IN_CAPITALS
        if any(word != word.lower() for word in self.words):
            self.one_case_pattern += f"|{spans.WITHOUT_CAPITALS}"
        with tf.init_scope(), tf.device("CPU:0"):
            usual = tf.constant([*self.words, ""])  # A table may not be empty.
            entries = tf.lookup.KeyValueTensorInitializer(_lower(usual), usual)
            self._usual_case = tf.lookup.StaticHashTable(entries, default_value="")

    @classmethod
    def from_texts(  # type: ignore[override]
        cls,
        texts: Texts,
        *,
        max_size: int | None = None,
        lowercase: bool = False,
        keep_spacing: bool = True,
    ) -> Self:
        """`from_pairs`, with each text as its own target: for rewriting within a language."""
        texts = as_sequence(texts)
        return cls.from_pairs(
            texts, texts, max_size=max_size, lowercase=lowercase, keep_spacing=keep_spacing
        )

    @classmethod
    def from_pairs(
        cls,
        sources: Texts,
        targets: Texts,
        *,
        max_size: int | None = None,
        lowercase: bool = False,
        keep_spacing: bool = True,
    ) -> Self:
        """Learn the subwords, and which words the targets do more with than copy."""
        sources, targets = as_sequence(sources, "sources"), as_sequence(targets, "targets")
        check_same_count(sources=sources, targets=targets)
        pairs = sample_pairs(sources, targets)
        subwords = SubwordTokenizer.from_texts(
            [text for side in zip(*pairs, strict=True) for text in side],
            max_size=max_size,
            lowercase=lowercase,
            byte_fallback=True,
            keep_spacing=keep_spacing,
        )
        names, words = names_and_known_words(zip(sources, targets, strict=True))
        translates = is_translation(pairs)
        on_nouns = measure_capitals(pairs, translates)
        capitals = None if on_nouns is None else {"names": names, "on_nouns": on_nouns}
        learned = {"words": words, "translates": translates, "capitals": capitals}
        return cls.from_config(subwords.get_config() | learned)

    @property
    def tables(self) -> list[tf.lookup.StaticHashTable]:
        return [*super().tables, self._usual_case, *(self.capitals.tables if self.capitals else [])]

    @on_cpu
    def mask_sources(self, sources: tf.Tensor) -> tf.Tensor:
        """Return the sources as the network reads them, with slots in place of their spans."""
        return self._read(sources).masked

    @on_cpu
    def mask_targets(self, targets: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
        """Return the targets, with the source's slot for every span that the two share."""
        return self._read(sources).slots_in(self._parts(targets))

    @on_cpu
    def mask_to_learn(self, sources: tf.Tensor, targets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the masked sources and targets to train on.

        In translation, a span that the target rewrites ("3" as "trois") gets no slot.

        The model would else learn to drop a slot, or to guess what it stands for.
        """
        parts = self._parts(targets)
        source = self._read(sources, learned_targets=parts)
        return source.masked, source.slots_in(parts)

    def lost_spans(self, sources: Sequence[str], outputs: Sequence[str]) -> dict[int, str]:
        """Return, for each row whose output lacks a span that had a slot, one such span."""
        source = self._read(tf.constant(sources, tf.string))
        slotted = zip(
            source.rows.numpy().tolist(), as_texts(self.spacing.unescape(source.spans)), strict=True
        )
        return {row: span for row, span in slotted if span not in outputs[row]}

    @on_cpu
    def restore(self, outputs: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
        """Return the outputs, with their sources' spans in place of the slots."""
        source = self._read(sources)
        parts = Parts.of(self.spacing.escape(outputs), f"[{SLOTS}]")
        originals = parts.look_up(source.rows, source.slots, source.spans)
        texts = parts.joined(tf.where(parts.is_span, originals, parts.values))
        texts = tf.strings.strip(tf.strings.regex_replace(texts, " +", " "))
        if self.translates:
            has_no_letter = tf.strings.regex_full_match(source.masked, r"[^\pL]+")
            texts = tf.where(has_no_letter, normalize(self.spacing.escape(sources)), texts)
        return self.spacing.unescape(texts)

    @on_cpu
    def slot_texts(self, sources: tf.Tensor) -> tf.Tensor:
        """Return what each of the slots stands for in each source, [sources, slots], or ""."""
        source = self._read(sources)
        is_slot = tf.equal(source.slots[:, None], list(SLOTS))
        spans = tf.where(is_slot, self.spacing.unescape(source.spans)[:, None], "")
        return tf.strings.unsorted_segment_join(spans, source.rows, tf.size(sources))

    def with_words_of(self, sources: Sequence[str], targets: Sequence[str]) -> Self:
        """Return a copy that also reads the words that these pairs do more with than copy."""
        names, words = names_and_known_words(zip(sources, targets, strict=True))
        config = {**self.get_config(), "words": without_other_cases([*self.words, *words])}
        if self.capitals is not None:
            config["capitals"]["names"] = without_other_cases([*self.capitals.names, *names])
        return self.from_config(config)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "words": self.words,
            "translates": self.translates,
            "capitals": self.capitals and self.capitals.get_config(),
        }

    def _parts(self, texts: tf.Tensor) -> Parts:
        return Parts.of(normalize(self.spacing.escape(texts)), self.span_pattern)

    def _read(self, sources: tf.Tensor, learned_targets: Parts | None = None) -> "_Source":
        """Give slots to the sources' spans: in training, the targets show which are names."""
        parts = self._parts(self.spacing.trimmed(sources))
        usual = self._usual_case.lookup(_lower(parts.values))
        is_known = parts.is_span & tf.not_equal(usual, "")
        is_lower_case = tf.strings.regex_full_match(parts.values, spans.LOWER_CASE)
        passes = parts.is_span & ~is_known & ~is_lower_case
        if learned_targets is None and self.capitals is not None:
            is_ordinary = self.capitals.are_ordinary(parts, usual)
            passes &= ~is_ordinary
            usual = tf.where(is_ordinary, _lower(parts.values), usual)
            is_known |= is_ordinary
        elif learned_targets is not None and self.translates:
            kept = learned_targets.values
            passes &= tf.not_equal(parts.look_up(learned_targets.rows, kept, kept), "")
        ranks = parts.earlier_in_row(passes)
        passes &= ranks < len(SLOTS)
        # The first slot goes by the text's length, so that training uses all of them alike.
        first = tf.gather(tf.strings.length(parts.joined(parts.values)), parts.rows)
        slots = tf.gather(list(SLOTS), (first + ranks) % len(SLOTS))
        masked = parts.joined(tf.where(passes, slots, parts.values))
        recased = parts.joined(tf.where(passes, slots, tf.where(is_known, usual, parts.values)))
        in_one_case = tf.strings.regex_full_match(masked, self.one_case_pattern)
        masked = tf.where(in_one_case, _with_capital(recased), masked)
        for curly, plain in spans.PLAIN_QUOTES:
            masked = tf.strings.regex_replace(masked, curly, plain)
        return _Source(
            masked,
            *(tf.boolean_mask(values, passes) for values in (parts.rows, slots, parts.values)),
        )


class _Source(NamedTuple):
    """A batch of masked sources, and the spans that their slots stand for."""

    masked: tf.Tensor  # [batch]
    # One entry for each span that has a slot.
    rows: tf.Tensor
    slots: tf.Tensor
    spans: tf.Tensor

    def slots_in(self, targets: Parts) -> tf.Tensor:
        slots = targets.look_up(self.rows, self.spans, self.slots)
        return targets.joined(tf.where(tf.equal(slots, ""), targets.values, slots))


def _lower(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.lower(texts, encoding="utf-8")


def _with_capital(texts: tf.Tensor) -> tf.Tensor:
    first = tf.strings.upper(tf.strings.regex_replace(texts, "^(.).*", r"\1"), encoding="utf-8")
    return first + tf.strings.regex_replace(texts, "^.", "", replace_global=False)
