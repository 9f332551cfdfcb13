from typing import Any

import keras
import tensorflow as tf

from tfseqgen.data.streams import TextFiles, as_stream
from tfseqgen.data.texts import Texts
from tfseqgen.tokenizers.word_tokenizer import WordTokenizer, looks_tokenised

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
