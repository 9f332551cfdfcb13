from typing import Any, NoReturn

import keras
import tensorflow as tf

from tfseqgen.errors import InputError
from tfseqgen.generation.scorer import Scorer
from tfseqgen.text import Tokenizer


@keras.saving.register_keras_serializable(package="tfseqgen")
class Discriminator(Scorer):
    """Tells real texts from generated ones. `objectives.Adversarial` trains it.

    The score of a prefix is the sum of its tokens' scores, and is higher for a real one. So one
    causal pass scores every prefix, and a token's own score says how much it gave away.

    >>> from tfseqgen.text import WordTokenizer
    >>> words = WordTokenizer(["hi", "there"])
    >>> Discriminator(words, words).score(["hi"], ["hi there"]).shape
    (1,)

    Args:
        tokenizer: reads the prompts or, if it is the only one, the texts to score.
        target_tokenizer: reads the replies, which are then scored as answers to their prompts.
        per_prefix: train it on every prefix, and not only on whole texts.

    The other arguments are those of `Seq2Seq`.
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        target_tokenizer: Tokenizer | None = None,
        *,
        per_prefix: bool = True,
        dropout: float = 0.0,
        **settings: Any,
    ) -> None:
        super().__init__(tokenizer, target_tokenizer, dropout=dropout, **settings)
        self.per_prefix = per_prefix

    def sequence_scores(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self.token_scores(self.encode(source_ids), target_ids), axis=1)

    def fit(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("a Discriminator learns in a Trainer, through objectives.Adversarial")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "per_prefix": self.per_prefix}
