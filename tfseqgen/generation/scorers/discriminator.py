from typing import Any, ClassVar, Unpack

import keras
import tensorflow as tf

from tfseqgen.data.batching import Batch, Columns
from tfseqgen.data.examples import Examples, Preferences
from tfseqgen.data.ratings import holds_ratings
from tfseqgen.engine.text_model import BatchLoss
from tfseqgen.errors import InputError
from tfseqgen.generation.scorers.gan_losses import discriminator_loss
from tfseqgen.generation.scorers.scorer import Scorer, ScorerOptions
from tfseqgen.ops.rows import stack_padded
from tfseqgen.tokenizers.tokenizer import Tokenizer


@keras.saving.register_keras_serializable(package="tfseqgen")
class Discriminator(Scorer):
    """Tells real texts from generated ones. `objectives.Adversarial` trains it.

    The score of a prefix is the sum of its tokens' scores, and is higher for a real one. So one
    causal pass scores every prefix, and a token's own score says how much it gave away.
    Its own `fit` pretrains it, on a list of `ratings.Choice(prompt, real text, generated text)`.

    >>> from tfseqgen.text import WordTokenizer
    >>> words = WordTokenizer(["hi", "there"])
    >>> Discriminator(words, words).score(["hi"], ["hi there"]).shape
    (1,)

    Args:
        tokenizer: reads the prompts or, if it is the only one, the texts to score.
        target_tokenizer: reads the replies, which are then scored as answers to their prompts.
        per_prefix: train it on every prefix, and not only on whole texts.

    The other arguments are those of `RewardModel`, with no dropout by default.
    """

    default_sizes: ClassVar[dict[str, Any]] = {**Scorer.default_sizes, "dropout": 0.0}

    def __init__(
        self,
        tokenizer: Tokenizer,
        target_tokenizer: Tokenizer | None = None,
        *,
        per_prefix: bool = True,
        **settings: Unpack[ScorerOptions],
    ) -> None:
        super().__init__(tokenizer, target_tokenizer, **settings)
        # Each of an encoder's states sees the whole text, so it has no scores for prefixes.
        self.per_prefix = per_prefix and not self.has_encoder_backbone

    def sequence_scores(self, source_ids: tf.Tensor | None, target_ids: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self.token_scores(self.read_prompts(source_ids), target_ids), axis=1)

    def read_examples(self, x: Any, y: Any = None) -> Examples:
        if isinstance(x, Preferences) and y is None:
            return x
        if y is not None or not holds_ratings(x):
            raise InputError(
                "a Discriminator learns in a Trainer, through objectives.Adversarial, or from a "
                "list of ratings.Choice(prompt, real text, generated text)"
            )
        return Preferences(x)

    def encode_examples(self, examples: Preferences) -> Columns:
        rejected = self._reply_column("generated text", examples.sources, examples.rejected)
        return {**self._encode_replies(examples.sources, examples.chosen), "rejected": rejected}

    def judged(self, token_scores: tf.Tensor) -> tf.Tensor:
        """Return the scores that losses apply to: every prefix's, or the whole text's alone."""
        prefixes = tf.cumsum(token_scores, axis=1)
        return prefixes if self.per_prefix else prefixes[:, -1:]

    def batch_loss(self, batch: Batch, *, training: bool) -> BatchLoss:
        prompts = self.read_prompts(batch.get("source_ids"), training=training)
        replies = stack_padded([batch["target_ids"], batch["rejected_ids"]])
        scores = self.judged(self.token_scores(prompts, replies, training=training))
        real, generated = tf.split(scores, 2)
        losses = discriminator_loss(real, real=True) + discriminator_loss(generated, real=False)
        return BatchLoss(tf.reduce_mean(losses), tf.shape(real)[0])

    def default_optimizer(self) -> keras.optimizers.Optimizer:
        return self.backbone.default_optimizer("scoring")

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "per_prefix": self.per_prefix}
