import tensorflow as tf

from tfseqgen.data.ids import PADDING_ID
from tfseqgen.engine import replicas
from tfseqgen.generation.scorers.discriminator import Discriminator
from tfseqgen.generation.scorers.gan_losses import (
    chord_penalty,
    discriminator_loss,
    gradient_penalty,
)
from tfseqgen.objectives.gan.discriminator_inputs import without_unknown
from tfseqgen.ops.rows import stack_padded


class DiscriminatorPass:
    """A discriminator's scores for one batch of real and generated replies, from one pass.

    A conditional one also sees each real reply under its neighbour's prompt, as a false example,
    or it could learn to ignore the prompts.

    Args:
        real: padded ids.
        generated: padded ids, or probability vectors.
    """

    def __init__(
        self,
        discriminator: Discriminator,
        source_ids: tf.Tensor | None,
        real: tf.Tensor,
        generated: tf.Tensor,
        *,
        training: bool,
    ) -> None:
        self.discriminator = discriminator
        real = replicas.pad_to_widest(without_unknown(real))
        misplaced = replicas.previous_rows(real)
        differs = tf.reduce_any(real != misplaced, 1)
        if discriminator.is_conditional:
            differs &= tf.reduce_any(source_ids != replicas.previous_rows(source_ids), 1)
        self._is_misplaced = tf.cast(differs, tf.float32)
        groups = [real, generated, misplaced] if discriminator.is_conditional else [real, generated]
        if generated.shape.rank == 3:
            groups = [self._as_vectors(group) for group in groups]
        replies = stack_padded(groups)
        self._prompts = discriminator.read_prompts(source_ids, training=training)
        self._replies = tf.split(replies, len(groups))
        scores = discriminator.token_scores(self._prompts, replies, training=training)
        self.real_scores, self.generated_scores, *self._misplaced_scores = tf.split(
            scores, len(groups)
        )

    def loss(self, kind: str) -> tf.Tensor:
        def mean_loss(token_scores: tf.Tensor, *, real: bool) -> tf.Tensor:
            judged = self.discriminator.judged(token_scores)
            return tf.reduce_mean(discriminator_loss(judged, real=real, kind=kind), axis=1)

        negatives = mean_loss(self.generated_scores, real=False)
        for scores in self._misplaced_scores:
            negatives += self._is_misplaced * (mean_loss(scores, real=False) - negatives) / 2
        return tf.reduce_mean(mean_loss(self.real_scores, real=True) + negatives)

    def gradient_penalty(self, shares: tf.Tensor) -> tf.Tensor:
        def total(token_scores: tf.Tensor) -> tf.Tensor:
            return tf.reduce_mean(self.discriminator.judged(token_scores), axis=1)

        def critic(vectors: tf.Tensor) -> tf.Tensor:
            return total(self.discriminator.token_scores(self._prompts, vectors))

        real, generated = map(self._as_vectors, self._replies[:2])
        rises = total(self.real_scores) - total(self.generated_scores)
        return gradient_penalty(critic, real, generated, shares) + chord_penalty(
            rises, real, generated
        )

    def gaps(self) -> tf.Tensor:
        """Return each real text's score less its sample's."""
        return tf.reduce_sum(self.real_scores - self.generated_scores, axis=1)

    def hits(self) -> tf.Tensor:
        """Return 1 for each text that is judged rightly, real ones first, and 0 for the others."""
        real, generated = (
            tf.reduce_sum(x, axis=1) for x in (self.real_scores, self.generated_scores)
        )
        return tf.cast(tf.concat([real > 0, generated <= 0], axis=0), tf.float32)

    def _as_vectors(self, replies: tf.Tensor) -> tf.Tensor:
        if replies.shape.rank == 3:
            return replies
        size = self.discriminator.target_tokenizer.vocabulary_size
        return tf.one_hot(tf.where(replies > PADDING_ID, replies, -1), size)
