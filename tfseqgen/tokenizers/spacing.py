"""Line breaks, tabs and extra spaces as tokens, although normalising folds them into one space.

Each such character has a stand-in from Unicode's last private-use plane, which is written as a word
of its own. A tokenizer keeps exactly the characters whose stand-ins its vocabulary holds.
"""

import collections
from collections.abc import Iterable

import regex
import tensorflow as tf

from tfseqgen.tokenizers.token_texts import TokenTexts

# Patterns and their replacements, which mean the same to TensorFlow's RE2 and to `regex`.
Replacements = list[tuple[str, str]]

_FIRST_STAND_IN = 0x100000
_FOLDED = regex.compile(r"(?! )[\pZ\p{Cc}\ufeff\u200b\u00ad]")
_EXTRA_SPACE = regex.compile(rf"^ | \Z| (?= |{_FOLDED.pattern})|(?<={_FOLDED.pattern}) ")
_STAND_IN = regex.compile("[\U00100000-\U0010feff]")


def stand_in(character: str) -> str:
    return chr(_FIRST_STAND_IN + ord(character))


def count_stand_ins(texts: Iterable[str]) -> collections.Counter[str]:
    """Count the stand-ins that these texts need to come back with their own spacing."""
    counts: collections.Counter[str] = collections.Counter()
    for text in texts:
        is_plain = text.isprintable() and "  " not in f" {text} "
        if not is_plain and text.strip():
            counts.update(map(stand_in, _FOLDED.findall(text) + _EXTRA_SPACE.findall(text)))
    return counts


class Spacing:
    """Turns the spacing that a vocabulary keeps into stand-ins, and back.

    >>> spacing = Spacing([stand_in("\\n")])
    >>> spacing.unescape(spacing.escape(tf.constant(["a\\nb"]))).numpy().tolist()
    [b'a\\nb']

    Attributes:
        kept: the characters. A space among them means those at an edge or beside other spacing.
        escapes, unescapes: the replacements that `escape` and `unescape` make, in order.
        closes_up: those that remove the spaces around each stand-in.
        trims: those of `trimmed`.
    """

    def __init__(self, vocabulary: Iterable[str]) -> None:
        held = {chr(ord(x) - _FIRST_STAND_IN) for x in _STAND_IN.findall("".join(vocabulary))}
        self.kept = "".join(sorted(x for x in held if x == " " or _FOLDED.match(x)))
        self.escapes: Replacements = []
        self.unescapes: Replacements = []
        self.closes_up: Replacements = []
        self.trims: Replacements = []
        if not self.kept:
            return
        stand_ins, space = "".join(map(stand_in, self.kept)), stand_in(" ")
        self.closes_up = [(f" ?([{stand_ins}]) ?", r"\1")]
        self.trims = [("[ \t\r\n]+$", "")]
        self.unescapes = self.closes_up + [(stand_in(x), x) for x in self.kept]
        # Unescaping first lets a text that has been escaped pass through unchanged.
        self.escapes = self.unescapes + [(x, stand_in(x)) for x in self.kept]
        if " " in self.kept:
            # Twice, since the matches in "a b c" overlap.
            between_words = [(f"([^{stand_ins}]){space}([^{stand_ins}])", r"\1 \2")] * 2
            self.escapes += between_words
        self.escapes += [(f"^[ {stand_ins}]+$", ""), (f"([{stand_ins}])", r" \1 ")]

    def lacks(self, text: str) -> str:
        """Return the first line break or tab of a text that would be read as a space, if any."""
        return next((x for x in text if x in "\n\t" and x not in self.kept), "")

    def escape(self, texts: tf.Tensor) -> tf.Tensor:
        """Put in the stand-ins. The result is to be normalised."""
        return replace_all(texts, self.escapes)

    def trimmed(self, texts: tf.Tensor) -> tf.Tensor:
        """Drop the spacing that ends a source, which is there by chance more often than not."""
        return replace_all(texts, self.trims)

    def unescape(self, texts: tf.Tensor) -> tf.Tensor:
        return replace_all(texts, self.unescapes)

    def in_place(self, tokens: TokenTexts) -> TokenTexts:
        """Return tokens with their stand-ins unescaped, and with no space on either side."""
        texts = self.unescape(tokens.texts)
        is_spacing = tf.not_equal(texts, tokens.texts)
        return TokenTexts(texts, tokens.has_space & ~is_spacing, tokens.glues_next | is_spacing)


def replace_all(texts: tf.Tensor, replacements: Iterable[tuple[str, str]]) -> tf.Tensor:
    for pattern, replacement in replacements:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return texts
