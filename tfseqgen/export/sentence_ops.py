"""`data.sentences` in TensorFlow's ops, for a SavedModel that splits paragraphs.

RE2 cannot look around. So every gap that may end a sentence is first put between two markers, and
each exception then takes its markers away.
"""

import functools

import regex
import tensorflow as tf

from tfseqgen.data import sentences as rules

_OPEN, _CLOSE = "\ufdd0", "\ufdd1"  # Noncharacters, which Unicode keeps for such inner use.
_MARKERS = f"[{_OPEN}{_CLOSE}]"
_SPACES = r"\pZ\t\v\f\x{85}"
_SPACE, _INLINE_SPACE = rf"[{_SPACES}\r\n]", f"[{_SPACES}]"
_ANY_GAP = f"{_OPEN}({_SPACE}*){_CLOSE}"
_INLINE_GAP = f"{_OPEN}({_INLINE_SPACE}*){_CLOSE}"
_AFTER_MARK = f"{rules.CLOSERS}(?:{_SPACE}»)?"


def split_inputs(texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor]:
    """Return each text's sentences and gaps, as `split_input` does."""
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    texts = tf.strings.regex_replace(texts, _MARKERS, "")
    is_blank = tf.strings.regex_full_match(texts, f"{_SPACE}*")
    marked = tf.where(is_blank, _OPEN + _CLOSE + texts + _OPEN + _CLOSE, _with_marked_gaps(texts))
    parts = tf.strings.split(tf.strings.regex_replace(marked, _CLOSE, _OPEN), _OPEN)[:, 1:-1]
    sentences, gaps = parts[:, 1::2], parts[:, ::2]
    is_alone = tf.gather(tf.equal(sentences.row_lengths(), 1), gaps.value_rowids())
    stripped = tf.strings.regex_replace(gaps.values, f"^{_SPACE}+", "")
    return sentences, gaps.with_values(tf.where(is_alone, stripped, gaps.values))


def join_outputs(sentences: tf.RaggedTensor, gaps: tf.RaggedTensor) -> tf.Tensor:
    """Join each row's sentences with its gaps, as `join_sentences` does."""
    before, inner, after = sentences[:, :-1].values, gaps[:, 1:-1], sentences[:, 1:].values
    is_wide = tf.strings.regex_full_match(before, f"(?s).*[{rules.WIDE_MARKS}]{rules.CLOSERS}")
    usual = tf.where(is_wide | tf.equal(before, "") | tf.equal(after, ""), "", " ")
    chosen = tf.where(tf.strings.regex_full_match(inner.values, " ?"), usual, inner.values)
    first = gaps[:, :1].values + sentences[:, :1].values
    return (
        first + tf.strings.reduce_join(inner.with_values(chosen + after), 1) + gaps[:, -1:].values
    )


def _with_marked_gaps(texts: tf.Tensor) -> tf.Tensor:
    replace = tf.strings.regex_replace
    narrow_mark = f"[{_narrow_marks()}]"
    marks = f"[{_narrow_marks()}{rules.WIDE_MARKS}]+"
    gap = rf"({marks}{_AFTER_MARK})({_SPACE}*)|({_INLINE_SPACE}*[\r\n]{_SPACE}*)"
    marked = replace(texts, gap, rf"\1{_OPEN}\2\3{_CLOSE}")

    marked = replace(marked, f"({narrow_mark}{_AFTER_MARK}){_OPEN}{_CLOSE}", r"\1")
    before_lower_case = rf"({narrow_mark}{_AFTER_MARK}){_INLINE_GAP}(\p{{Ll}})"
    has_capitals = tf.not_equal(texts, tf.strings.lower(texts, encoding="utf-8"))
    marked = tf.where(has_capitals, replace(marked, before_lower_case, r"\1\2\3"), marked)
    opener = f"(?:^|[{rules.OPENERS}{_CLOSE}])"
    word = rf"(?:{opener}|{_SPACE})(?:[^\P{{Lu}}I]|{rules.ABBREVIATIONS})|{opener}I"
    for _ in range(2):  # In "J. K. Lee", one match takes the space that the next begins with.
        marked = replace(marked, rf"((?:{word})\.{_AFTER_MARK}){_INLINE_GAP}", r"\1\2")

    edge, as_gap = f"(?:{_ANY_GAP}|({_SPACE}*))", rf"{_OPEN}\1\2{_CLOSE}"
    marked = replace(marked, f"^{edge}", as_gap, replace_global=False)
    marked = replace(marked, f"{edge}$", as_gap, replace_global=False)
    list_marker = rf"{_CLOSE}({rules.LIST_MARKER})(?:{_OPEN}( +){_CLOSE}|( +))([^{_SPACES}{_OPEN}])"
    return replace(marked, list_marker, rf"\1\2\3{_CLOSE}\4")


@functools.cache
def _narrow_marks() -> str:
    """Return the final marks that need a space after them. RE2 has no such Unicode property."""
    characters = "".join(map(chr, range(0x20000)))
    return "".join(regex.findall(f"(?![{rules.WIDE_MARKS}]){rules.FINAL_MARK}", characters))
