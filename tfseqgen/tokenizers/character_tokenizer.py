from typing import Self

import keras
import tensorflow as tf

from tfseqgen.data.texts import Texts, as_sequence
from tfseqgen.tokenizers.spacing import replace_all
from tfseqgen.tokenizers.tokenizer import Tokenizer


@keras.saving.register_keras_serializable(package="tfseqgen")
class CharacterTokenizer(Tokenizer):
    """One token for each Unicode character, the space included.

    >>> CharacterTokenizer.from_texts(["3 May"]).tokenize(["May 3"])
    [['M', 'a', 'y', ' ', '3']]
    """

    @classmethod
    def from_texts(
        cls,
        texts: Texts,
        *,
        max_size: int | None = None,
        min_count: int = 1,
        lowercase: bool = False,
        keep_spacing: bool = True,
    ) -> Self:
        """Learn the most frequent characters. `max_size` counts the four special ids too.

        Without `keep_spacing`, any run of spaces, tabs and line breaks is read as one space.
        """
        return cls._learn(
            as_sequence(texts), max_size, min_count, keep_spacing=keep_spacing, lowercase=lowercase
        )

    def split(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return tf.strings.unicode_split(replace_all(texts, self.spacing.closes_up), "UTF-8")

    def join(self, tokens: tf.RaggedTensor) -> tf.Tensor:
        return tf.strings.reduce_join(tokens, axis=1)
