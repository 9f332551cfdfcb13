"""RE2 patterns, for TensorFlow's ops to cut and rewrite texts as the `tokenizers` library does."""

import functools
import sys
from collections.abc import Iterable

import tensorflow as tf
import tokenizers

CUT = b"\xff"  # It is never part of UTF-8, so no text holds it and no pattern matches it.
_SURROGATES = range(0xD800, 0xE000)


def as_valid_utf8(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")


def set_apart(texts: tf.Tensor, pattern: str) -> tf.Tensor:
    """Put a `CUT` on each side of every match."""
    return tf.strings.regex_replace(texts, pattern, CUT + rb"\0" + CUT)


def literal(text: str) -> str:
    """Return a pattern that matches only this text."""
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)


def literal_rewrite(text: str) -> str:
    """Return the rewrite with which `regex_replace` writes this very text."""
    return text.replace("\\", "\\\\")


def white_space() -> str:
    return "[" + members(r"\s") + "]"


@functools.cache
def members(unicode_class: str) -> str:
    """Return a class's ranges, asked of the library, whose version of Unicode need not be RE2's."""
    runs = tokenizers.Regex(f"{unicode_class}+")
    splitter = tokenizers.pre_tokenizers.Split(runs, "removed", invert=True)
    return as_ranges(run for run, _ in splitter.pre_tokenize_str(every_character()))


def every_character() -> str:
    return "".join(chr(code) for code in range(sys.maxunicode + 1) if code not in _SURROGATES)


def as_ranges(runs: Iterable[str]) -> str:
    """Return the inside of a character class, from runs of consecutive characters."""
    return "".join(f"{literal(run[0])}-{literal(run[-1])}" for run in runs)
