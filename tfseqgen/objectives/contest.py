import tensorflow as tf

from tfseqgen.engine import replicas
from tfseqgen.generation.discriminator import Discriminator
from tfseqgen.objectives.gan_losses import chord_penalty, discriminator_loss, gradient_penalty
from tfseqgen.ops.rows import stack_padded
from tfseqgen.text import PADDING_ID, UNKNOWN_ID


class Contest:
    """A discriminator's scores for one batch of real and generated replies, from one pass.

    A conditional one also sees each real reply under its neighbour's prompt, as a false example,
    or it could learn to ignore the prompts.

    Args:
        real: padded ids.
        fake: padded ids, or probability vectors.
    """

    def __init__(
        self,
        discriminator: Discriminator,
        source_ids: tf.Tensor,
        real: tf.Tensor,
        fake: tf.Tensor,
        *,
        training: bool,
    ) -> None:
        self.discriminator = discriminator
        # No sample holds the unknown token, so it would give real texts away.
        real = tf.ragged.boolean_mask(real, (real > PADDING_ID) & (real != UNKNOWN_ID)).to_tensor()
        real = replicas.widened(real)
        misplaced = replicas.previous_rows(real)
        differs = tf.reduce_any(real != misplaced, 1)
        if discriminator.is_conditional:
            differs &= tf.reduce_any(source_ids != replicas.previous_rows(source_ids), 1)
        self._is_misplaced = tf.cast(differs, tf.float32)
        groups = [real, fake, misplaced] if discriminator.is_conditional else [real, fake]
        if fake.shape.rank == 3:
            groups = [self._as_vectors(group) for group in groups]
        replies = stack_padded(groups)
        self._encoded = discriminator.encode(source_ids, training=training)
        self._replies = tf.split(replies, len(groups))
        scores = discriminator.token_scores(self._encoded, replies, training=training)
        self.real_scores, self.fake_scores, *self._misplaced_scores = tf.split(scores, len(groups))

    @staticmethod
    def judged(discriminator: Discriminator, token_scores: tf.Tensor) -> tf.Tensor:
        """The scores that losses apply to: of every prefix, or of the whole text alone."""
        prefixes = tf.cumsum(token_scores, axis=1)
        return prefixes if discriminator.per_prefix else prefixes[:, -1:]

    def loss(self, kind: str) -> tf.Tensor:
        def of(token_scores: tf.Tensor, real: bool) -> tf.Tensor:
            judged = self.judged(self.discriminator, token_scores)
            return tf.reduce_mean(discriminator_loss(judged, real=real, kind=kind), axis=1)

        false = of(self.fake_scores, False)
        for scores in self._misplaced_scores:
            false += self._is_misplaced * (of(scores, False) - false) / 2
        return tf.reduce_mean(of(self.real_scores, True) + false)

    def gradient_penalty(self, shares: tf.Tensor) -> tf.Tensor:
        def total(token_scores: tf.Tensor) -> tf.Tensor:
            return tf.reduce_mean(self.judged(self.discriminator, token_scores), axis=1)

        def critic(vectors: tf.Tensor) -> tf.Tensor:
            return total(self.discriminator.token_scores(self._encoded, vectors))

        real, fake = map(self._as_vectors, self._replies[:2])
        rises = total(self.real_scores) - total(self.fake_scores)
        return gradient_penalty(critic, real, fake, shares) + chord_penalty(rises, real, fake)

    def gaps(self) -> tf.Tensor:
        """Each real text's score less its sample's."""
        return tf.reduce_sum(self.real_scores - self.fake_scores, axis=1)

    def hits(self) -> tf.Tensor:
        """1 for each real text that scores above 0 and each sample that does not, or else 0."""
        real, fake = (tf.reduce_sum(x, axis=1) for x in (self.real_scores, self.fake_scores))
        return tf.cast(tf.concat([real > 0, fake <= 0], axis=0), tf.float32)

    def _as_vectors(self, replies: tf.Tensor) -> tf.Tensor:
        if replies.shape.rank == 3:
            return replies
        size = self.discriminator.target_tokenizer.vocabulary_size
        return tf.one_hot(tf.where(replies > PADDING_ID, replies, -1), size)
