import sys
import unicodedata

import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from tfseqgen.tokenizers.normalization import normalize

in_graph = tf.function(normalize, input_signature=[tf.TensorSpec([None], tf.string)])
# Marks of several classes, Hangul jamo, singletons, exclusions, and starters that compose.
TRICKY = (
    "aeuAsq\u0301\u0323\u0307\u0308\u0304\u0328\u031b\u0344\u0345\u03b1\u0313\u1e69\u212b"
    "\u1100\u1161\u11a8\uac00\uac01\u0958\u0915\u093c\u09c7\u09be\u0cc6\u0cc2\u0cd5\u0dd9\u0dcf"
    "\u0dca\u0f71\u0f72\u0f73\u304b\u3099\U0001d160"
)


def normalized(texts):
    return [text.decode() for text in in_graph(tf.constant(texts, tf.string)).numpy()]


def test_every_character_agrees_with_python_composed_and_decomposed():
    characters = [chr(code) for code in range(sys.maxunicode + 1)]
    characters = [each for each in characters if unicodedata.normalize("NFD", each) != each]
    characters = [each for each in characters if not each.isspace()]
    texts = characters + [unicodedata.normalize("NFD", each) for each in characters]
    assert normalized(texts) == [unicodedata.normalize("NFC", text) for text in texts]


@settings(max_examples=400)
@given(st.lists(st.text(TRICKY, max_size=9), max_size=12))
def test_sequences_agree_with_python(texts):
    assert normalized(texts) == [unicodedata.normalize("NFC", text) for text in texts]


def test_spaces_and_invisible_characters():
    text = "\ufeff a\u00a0\u202fb\tc\u2028d\x1fe\u200bf\r\n"
    assert normalized([text, b"\xff"]) == ["a b c d ef", "\ufffd"]
